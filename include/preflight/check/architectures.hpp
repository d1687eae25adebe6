// The limits of known architectures, for the gates that have no device to ask. A real device is always asked.
#pragma once

#include <preflight/check/facts.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct architecture {
  int sm;
  int shared_per_block;
  int shared_per_sm;
  int reserved_shared;
  int threads_per_sm;
  int blocks_per_sm;
  int barriers_per_sm;
};

// From CCCL's architecture traits, checked against cuda_occupancy.h.
inline constexpr architecture architectures[] = {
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

inline constexpr int most_generous_sm = 90;

// `sm` is 0 in the result for an architecture that is not known: a new one is never taken for an old one.
constexpr device_facts architecture_facts(int sm) {
  for (const architecture& a : architectures) {
    if (a.sm != sm) continue;
    device_facts device{a.sm,
                        a.shared_per_block,
                        a.shared_per_sm,
                        a.reserved_shared,
                        a.threads_per_sm,
                        a.blocks_per_sm,
                        a.barriers_per_sm};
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
