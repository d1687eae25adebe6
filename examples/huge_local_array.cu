// The mistake: each thread has an array the size of a whole image. <<<>>> returns "invalid argument". With
// -DMISTAKE, preflight_verify fails the build, and without that gate the launch is refused:
//
//   1228800 B of local memory per thread is over the limit of 524288 B (512 KiB).
//
// The fix is one array in global memory, of which each thread has a column.
#include "example.hpp"

constexpr int width = 640;
constexpr int height = 480;

#ifdef MISTAKE
__global__ void flip_columns(int* image, int* /*scratch*/) {
  volatile int scratch[width * height];
#else
__global__ void flip_columns(int* image, int* scratch) {
#endif
  for (int y = 0; y < height; ++y) scratch[y * width + threadIdx.x] = image[y * width + threadIdx.x];
  for (int y = 0; y < height; ++y)
    image[y * width + threadIdx.x] = scratch[(height - 1 - y) * width + threadIdx.x];
}

int main() try {
  int* image = filled(width * height, 0);
  int* scratch = filled(width * height, 0);
  image[0] = 1;
  pf::kernel<flip_columns>{}.configure(pf::grid<1>(), pf::block<width>())(image, scratch);
  pf::synchronize();
  return expect(image[(height - 1) * width], 1);
} catch (const pf::error& error) {
  return report(error);
}
