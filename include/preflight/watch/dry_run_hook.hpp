// How checked mode reaches the dry run, which the core does not include.
#pragma once

#include <preflight/check/status.hpp>
#include <preflight/watch/pointers.hpp>
#include <preflight/watch/watched_launch.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct dry_outcome {
  PREFLIGHT_INLINE dry_outcome() = default;
  PREFLIGHT_INLINE ~dry_outcome() = default;

  errc code = errc::ok;
  text why;
  text remarks;  // only for the trace
  text why_not_analysed;
  pointer_uses pointers;
};

// Null unless some file includes <preflight/dry_run.hpp>. Being a weak symbol, it needs no constructor to run
// before the first launch, and the dynamic linker keeps its library loaded for as long as another uses it.
__attribute__((weak, visibility("default"))) void dry_run_launch(const watched_launch& launch,
                                                                 dry_outcome& outcome) noexcept;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
