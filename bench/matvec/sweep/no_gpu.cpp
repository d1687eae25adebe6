// What the sweep prints with no GPU: each variant's plan, from the checks that a real launch goes through.
#include <cstdio>
#include <preflight/check/architectures.hpp>
#include <preflight/check/explain.hpp>
#include <preflight/check/launch.hpp>
#include <string>

#include "matvec/sweep/variant.hpp"

namespace bench {
namespace {

namespace check = preflight::detail;

// Only the compiled kernel knows its registers and static shared memory, so here they limit nothing.
check::kernel_facts facts_of(const variant& /*variant*/) { return {}; }

void print_plan(const variant& variant, int size, const check::device_facts& device) {
  const check::request request = variant.request(size, size);
  const check::kernel_facts kernel = facts_of(variant);
  const check::launch_case launch{variant.described, request, kernel, device};
  const std::string name = std::to_string(size) + "x" + std::to_string(size) + "/" + variant.name;
  std::printf("%-36s", name.c_str());

  check::launch_shape shape;
  if (const check::violation broken = check::settle_on_profile(launch, shape)) {
    check::text why;
    check::explain(why, broken, launch, shape);
    std::printf(" refused: %s\n", why.c_str());
    return;
  }
  const preflight::occupancy occupancy =
      check::compute_occupancy(kernel, device, shape.threads(), static_cast<int>(shape.shared_bytes));
  std::printf(" %7u %8d %9u %10d %10.2f  %s\n", shape.grid.x * shape.grid.y * shape.grid.z, shape.threads(),
              shape.shared_bytes, occupancy.blocks_per_sm, occupancy.fraction,
              check::name_of(occupancy.limited_by));
}

}  // namespace

void print_plans_without_gpu(const std::vector<variant>& variants) {
  const check::device_facts device = check::h100_facts();
  std::printf(
      "These are the plans for the built-in %s profile. Registers are not counted, so occupancy is an "
      "upper bound.\n\n",
      device.name);
  std::printf("%-36s %7s %8s %9s %10s %10s  %s\n", "", "blocks", "threads", "shared B", "blocks/SM",
              "occupancy", "limited by");
  for (const int size : sweep_sizes) {
    for (const variant& variant : variants) print_plan(variant, size, device);
  }
}

}  // namespace bench
