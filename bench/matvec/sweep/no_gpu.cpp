// What the sweep prints with no GPU: each variant's plan, from its compiled kernel and the checks that a real
// launch goes through.
#include <cstdio>
#include <preflight/check/architectures.hpp>
#include <preflight/check/explain.hpp>
#include <preflight/check/settle.hpp>
#include <string>

#include "matvec/sweep/variant.hpp"
#include "verify/command_line.hpp"
#include "verify/judge/gate.hpp"

#if !defined(GATE_ARGUMENTS)
#define GATE_ARGUMENTS ""
#endif

namespace bench {
namespace {

namespace check = preflight::detail;
namespace verify = preflight::detail::verify;

using facts_by_name = std::map<std::string, check::kernel_facts>;

// This program's own kernels, read from the build folder as the build gate reads them.
facts_by_name compiled_kernels(int sm) {
  verify::unit_list units;
  for (const std::string& object : verify::parse_command_line({"@" GATE_ARGUMENTS}).objects) {
    units.emplace_back(object, true, std::vector<std::string>{});
  }
  verify::program code(units);
  facts_by_name found;
  for (verify::unit& object : units) {
    for (const auto& [symbol, kernel] : code.kernels_of(object)) {
      for (const verify::kernel_build& build : kernel.builds) {
        if (build.sm == sm && build.has_machine_code) found[kernel.name] = build.facts;
      }
    }
  }
  return found;
}

// Without `compiled`, registers and static shared memory limit nothing.
void print_plan(const variant& variant, const check::kernel_facts* compiled, int size,
                const check::device_facts& device) {
  const check::request request = variant.request(size, size);
  const check::kernel_facts kernel = compiled ? *compiled : check::kernel_facts{};
  const check::launch_case launch{variant.described, request, kernel, device, variant.search};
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
  std::printf(" %7u %8d %9u %10s %10d %10.2f  %s\n", shape.grid.x * shape.grid.y * shape.grid.z,
              shape.threads(), shape.shared_bytes + kernel.static_shared,
              compiled ? std::to_string(kernel.registers).c_str() : "?", occupancy.blocks_per_sm,
              occupancy.fraction, check::name_of(occupancy.limited_by));
}

}  // namespace

void print_plans_without_gpu(const std::vector<variant>& variants) {
  const check::device_facts device = check::h100_facts();
  std::printf("These are the plans for the built-in %s profile, with the kernels as compiled for sm_%d.\n\n",
              device.name, device.sm);
  facts_by_name kernels;
  try {
    kernels = compiled_kernels(device.sm);
  } catch (const verify::bad_input& error) {
    std::printf("%s\n", error.what());
  }

  std::printf("%-36s %7s %8s %9s %10s %10s %10s  %s\n", "", "blocks", "threads", "shared B", "registers",
              "blocks/SM", "occupancy", "limited by");
  bool all_found = true;
  for (const int size : sweep_sizes) {
    for (const variant& variant : variants) {
      const auto found =
          kernels.find(verify::first_template_argument(std::string("_Z") + variant.descriptor_type));
      all_found = all_found && found != kernels.end();
      print_plan(variant, found != kernels.end() ? &found->second : nullptr, size, device);
    }
  }
  if (!all_found) {
    std::printf(
        "\n? The build folder has no sm_%d code from nvcc for this kernel, so its occupancy is an upper "
        "bound.\n",
        device.sm);
  }
}

}  // namespace bench
