// The limits of known architectures, for checks that run without a device. A real device is always queried.
#pragma once

#include <preflight/check/facts.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// From CCCL's architecture traits, checked against cuda_occupancy.h. Columns are in device_facts' order.
inline constexpr device_facts architectures[] = {
    {70, 98304, 98304, 0, 2048, 32, 0},         //
    {75, 65536, 65536, 0, 1024, 16, 0},         //
    {80, 166912, 167936, 1024, 2048, 32, 0},    //
    {86, 101376, 102400, 1024, 1536, 16, 0},    //
    {87, 166912, 167936, 1024, 1536, 16, 0},    //
    {88, 101376, 102400, 1024, 1536, 16, 0},    //
    {89, 101376, 102400, 1024, 1536, 24, 0},    //
    {90, 232448, 233472, 1024, 2048, 32, 64},   //
    {100, 232448, 233472, 1024, 2048, 32, 64},  //
    {103, 232448, 233472, 1024, 2048, 32, 64},  //
    {110, 232448, 233472, 1024, 1536, 24, 24},  //
    {120, 101376, 102400, 1024, 1536, 24, 24},  //
    {121, 101376, 102400, 1024, 1536, 24, 24},  //
};

inline constexpr int default_target_sm = 90;

// Returns facts with `sm` 0 for an unknown architecture, so that a new one is never mistaken for an old one.
constexpr device_facts architecture_facts(int sm) {
  for (const device_facts& known : architectures) {
    if (known.sm != sm) continue;
    device_facts device = known;
    device.has_clusters = sm >= 90 ? 1 : 0;
    return device;
  }
  return {};
}

constexpr bool is_known_architecture(int sm) { return architecture_facts(sm).sm != 0; }

constexpr device_facts h100_facts() {
  device_facts device = architecture_facts(90);
  device.sm_count = 132;
  constexpr char name[] = "NVIDIA H100";
  for (unsigned i = 0; i < sizeof(name); ++i) device.name[i] = name[i];
  return device;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
