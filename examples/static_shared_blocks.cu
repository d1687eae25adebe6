// The mistake: 13 blocks of b x b doubles in static shared memory, which stops building at b = 22 with a
// message from ptxas about hexadecimal bytes. With -DMISTAKE, before sm_90, the descriptor reports it first:
//
//   preflight: static shared memory is limited to 49152 B, unless built for sm_90a or a later 'a' target.
//   Move the large arrays to extern shared memory (pf::extern_shared or a pf::shared_span), ...
//
// As a span, b = 32 takes 106 KB and runs with no manual opt-in on a GPU that has that much.
#include "example.hpp"

constexpr int count = 13;
constexpr int b = 32;

// y = the sum of the blocks, times x.
#ifdef MISTAKE
__global__ void multiply(const double* blocks, const double* x, double* y) {
  __shared__ double staged[count * b * b];
#else
__global__ void multiply(const double* blocks, const double* x, double* y, pf::shared_span<double> staged) {
#endif
  for (unsigned i = threadIdx.x; i < count * b * b; i += b) staged[i] = blocks[i];
  __syncthreads();
  double sum = 0;
  for (int k = 0; k < count; ++k) {
    for (int j = 0; j < b; ++j) sum += staged[(k * b + threadIdx.x) * b + j] * x[j];
  }
  y[threadIdx.x] = sum;
}

int main() try {
  const double* blocks = filled(count * b * b, 1.0);
  const double* x = filled(b, 1.0);
  double* y = filled(b, 0.0);
#ifdef MISTAKE
  const auto plan =
      pf::kernel<multiply, pf::exact_block<b>, pf::static_shared<double[count * b * b]>>{}.configure(
          pf::grid<1>());
#else
  const auto plan =
      pf::kernel<multiply, pf::exact_block<b>>{}.configure(pf::grid<1>(), pf::shared<double>(count * b * b));
#endif
  plan(blocks, x, y);
  pf::synchronize();
  return expect(y[0], count * b);
} catch (const pf::error& error) {
  return report(error);
}
