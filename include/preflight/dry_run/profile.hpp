// pf::profile: a built-in device, for a dry run with no GPU.
#pragma once

#include <preflight/check/architectures.hpp>
#include <preflight/describe/request.hpp>
#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct profile_option {
  int sm;
  int sm_count;
  call_site at;
};

struct built_in_device {
  int sm;
  int sm_count;
  const char* name;
};

inline constexpr built_in_device built_in_devices[] = {
    {70, 80, "NVIDIA V100"},
    {75, 40, "NVIDIA T4"},
    {80, 108, "NVIDIA A100"},
    {86, 84, "NVIDIA A40"},
    {87, 16, "NVIDIA Jetson AGX Orin"},
    {89, 142, "NVIDIA L40"},
    {90, 132, "NVIDIA H100"},
    {100, 148, "NVIDIA B200"},
    {103, 148, "NVIDIA B300"},
    {110, 20, "NVIDIA Jetson AGX Thor"},
    {120, 170, "NVIDIA RTX 5090"},
    {121, 48, "NVIDIA GB10"},
};

// False, with the reason in `why`, for a profile that does not exist.
inline bool facts_of_profile(const profile_option& profile, device_facts& device, text& why) {
  constexpr int max_sms = 65536;
  if (profile.sm_count < 0 || profile.sm_count > max_sms) {
    why.add("a profile cannot have %d SMs. Give a count from 1 to %d, or none.", profile.sm_count, max_sms);
    return false;
  }
  for (const built_in_device& each : built_in_devices) {
    if (each.sm != profile.sm) continue;
    device = architecture_facts(each.sm);
    device.sm_count = profile.sm_count != 0 ? profile.sm_count : each.sm_count;
    std::memcpy(device.name, each.name, std::strlen(each.name) + 1);
    return true;
  }
  why.add("there is no profile for sm_%d. Give one of", profile.sm);
  for (const built_in_device& each : built_in_devices)
    why.add(&each == built_in_devices ? " %d" : ", %d", each.sm);
  why.add(".");
  return false;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// An option of dry_run alone: a built-in device of this architecture, such as 90 for an H100, in place of
/// the real one. `sm_count` replaces that device's count of SMs. It never throws or waits: dry_run
/// refuses a profile that does not exist.
constexpr detail::profile_option profile(int sm, int sm_count = 0, call_site at = {}) {
  return {sm, sm_count, at};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
