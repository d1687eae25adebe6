// PyCUDA's SourceModule, get_function and prepare, in a file that the host compiler builds alone.
#include <preflight/nvrtc.hpp>

#include "example.hpp"

const char* const source = R"(
extern "C" __global__ void scale(float* values, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] *= FACTOR;
})";

int main() try {
  const int n = 1000;
  float* values = filled(n, 1.0F);

  pf::compile_options options;
  options.flags = {"-DFACTOR=2"};
  const pf::library module = pf::compile(source, options);    // SourceModule(source, options=[...])
  const auto scale = module.get<void(float*, int)>("scale");  // get_function("scale").prepare("Pi")
  const auto plan = scale.configure(pf::cover(n), pf::auto_block());
  for (int i = 0; i < 10; ++i) plan(values, n);  // prepared_call(grid, block, values, n)

  pf::synchronize();
  return expect(values[n - 1], 1024);
} catch (const pf::error& error) {
  return report(error);
}
