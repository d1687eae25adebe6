// What the sweep prints with no GPU: each variant's dry run.
#include <cstdio>
#include <string>

#include "matvec/sweep/variant.hpp"

namespace bench {
namespace {

void print_plan(const std::string& name, const preflight::dry_report& report) {
  std::printf("%-36s", name.c_str());
  if (!report) {
    std::printf(" refused: %s\n", report.status().message());
    return;
  }
  const auto volume = [](dim3 lengths) { return lengths.x * lengths.y * lengths.z; };
  const preflight::occupancy occupancy = report.occupancy();
  std::printf(" %7u %8u %9zu %10s %10d %10.2f  %s\n", volume(report.grid()), volume(report.block()),
              report.shared_bytes() + report.static_shared_bytes(),
              report.registers() != 0 ? std::to_string(report.registers()).c_str() : "?",
              occupancy.blocks_per_sm, occupancy.fraction, to_string(occupancy.limited_by));
  if (report.registers() == 0)
    std::printf("  It has no machine code for sm_90, so its occupancy is an upper bound.\n");
  for (const std::string& remark : report.remarks()) std::printf("  %s\n", remark.c_str());
}

}  // namespace

void print_plans_without_gpu(const std::vector<variant>& variants) {
  std::printf(
      "These are the plans for the built-in H100 profile. The dry run checks each against its arrays.\n\n");
  std::printf("%-36s %7s %8s %9s %10s %10s %10s  %s\n", "", "blocks", "threads", "shared B", "registers",
              "blocks/SM", "occupancy", "limited by");
  for (const int size : sweep_sizes) {
    for (const variant& variant : variants)
      print_plan(std::to_string(size) + "x" + std::to_string(size) + "/" + variant.name,
                 variant.dry_run(size, size, dry_run_device::h100_profile));
  }
}

}  // namespace bench
