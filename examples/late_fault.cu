// The mistake: a loop launches and copies back, and its second launch gets an invalid pointer. CUDA blames
// the copy. Run this with PREFLIGHT_CHECK=1. With "argument", the launch is refused and the context survives:
//
//   argument 1 (0xdead0000) is freed or junk: it points into no live allocation.
//
// With "stored", the kernel loads that pointer from memory and faults. The copy's error names the launch:
//
//   This launch was running, or ran last:
//     add_step at late_fault.cu:24: grid (1, 1, 1), block (1, 1, 1), ...
//
// With no argument, both pointers are valid.
#include "example.hpp"

#include <string_view>

__global__ void add_step(int* total, const int* const* step, int round) { *total += **step * round; }

int main(int argc, char** argv) try {
  const std::string_view mistake = argc > 1 ? argv[1] : "";
  int* const junk = reinterpret_cast<int*>(0xdead0000);  // NOLINT(performance-no-int-to-ptr)
  int* total = filled(1, 0);
  const int** step = filled<const int*>(1, filled(1, 10));

  const auto plan = pf::kernel<add_step>{}.configure(pf::grid<1>(), pf::block<1>());
  int copied = 0;
  for (int round = 1; round <= 2; ++round) {
    if (round == 2 && mistake == "argument") total = junk;
    if (round == 2 && mistake == "stored") *step = junk;
    plan(total, step, round);
    check(cudaMemcpy(&copied, total, sizeof(int), cudaMemcpyDeviceToHost));
  }
  return expect(copied, 30);
} catch (const pf::error& error) {
  return report(error);
}
