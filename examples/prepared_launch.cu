// Two mistakes that a launch through void** does not catch: a shared size of 12 where 12 floats were meant,
// and an array object in place of its pointer. With -DMISTAKE or -DSECOND_MISTAKE, this file does not
// compile:
//
//   preflight: a bare number or dim3 is no option, since it could mean a grid, a block or bytes.
//   preflight: the argument at this Position does not convert implicitly to its Parameter.
#include "example.hpp"

struct gpu_array {
  float* data;
  int size;
};

__global__ void rotate(float* values) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[(threadIdx.x + 1) % blockDim.x] = staged[threadIdx.x];
}

inline constexpr pf::kernel<rotate, pf::extern_shared<float>> rotate_kernel{};

int main() try {
  const gpu_array array{filled(12, 0.0F), 12};
  array.data[0] = 1;

  // The plan is validated once, and launched many times.
#ifdef MISTAKE
  const auto plan = rotate_kernel.configure(pf::grid<1>(), pf::block(array.size), 12);
#else
  const auto plan = rotate_kernel.configure(pf::grid<1>(), pf::block(array.size), pf::shared<float>(12));
#endif
#ifdef SECOND_MISTAKE
  for (int i = 0; i < 125; ++i) plan(array);
#else
  for (int i = 0; i < 125; ++i) plan(array.data);
#endif
  pf::synchronize();
  return expect(array.data[125 % 12], 1);
} catch (const pf::error& error) {
  return report(error);
}
