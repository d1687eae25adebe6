// The part of the generated trials that needs no GPU.
#include "dry_run/generated/compiled.cuh"
#include "dry_run/generated/trial.cuh"

namespace generated {
namespace {

true_reach walked(const compiled_kernel& kernel, const launch& l) {
  recording memory;
  const int dx = static_cast<int>(l.block.x), dy = static_cast<int>(l.block.y),
            dz = static_cast<int>(l.block.z);
  const int gx = static_cast<int>(l.grid.x), gy = static_cast<int>(l.grid.y), gz = static_cast<int>(l.grid.z);
  for (int b = 0; b < gx * gy * gz; ++b) {
    for (int t = 0; t < dx * dy * dz; ++t)
      kernel.walk(
          memory,
          {t % dx, t / dx % dy, t / dx / dy, b % gx, b / gx % gy, b / gx / gy, dx, dy, dz, gx, gy, gz}, l.s);
  }
  return memory.seen;
}

TEST_CASE("generated launches: none that is right is refused, and one element too few is caught") {
  tally counts;
  for (const compiled_kernel& kernel : compiled_kernels()) {
    const kernel_text text = generator(kernel.seed).make();
    std::mt19937 random(kernel.seed);
    for (int i = 0; i < 6; ++i) {
      const launch l = random_launch(random, text.dimensions, true);
      run_trial(kernel.kernel, text, l, walked(kernel, l), 90, counts);
    }
  }
  counts.print();
  CHECK(counts.tried[0] > 100);
  CHECK(counts.caught[0] >= 0.95 * counts.tried[0]);
}

}  // namespace
}  // namespace generated
