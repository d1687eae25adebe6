// pf::timing, and how one is taken.
#pragma once

#include <preflight/support/compiler.hpp>

#include <string>

#if !PREFLIGHT_FILE_HAS_EXCEPTIONS
#error "preflight: measuring and tuning throw pf::error, and exceptions are off. Turn them on for this file."
#endif

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// The time that one call takes on the GPU.
struct timing {
  double microseconds = 0;  ///< The median of the samples.
  double spread = 0;        ///< The range of their middle half, over the median: 0.01 is 1%.
  int samples = 0;          ///< Each is the mean of a batch of calls. 0 if nothing was timed.
  bool is_cold = false;     ///< Whether no call found its buffers in the GPU's cache.
  std::string remark;       ///< What could not be done as asked, and why. Usually empty.
};

/// How a time is taken. Start from pf::cold or pf::warm.
struct timing_method {
  bool is_cold = true;    ///< Whether the buffers are kept out of the cache.
  double seconds = 0.25;  ///< Sampling ends after this long, once there are three samples.
  double spread = 0.005;  ///< It ends sooner when the spread is below this.
};

/// The default: each call works on copies of the buffers that are not in the cache.
inline constexpr timing_method cold{};

/// Each call finds in the cache as much of its buffers as fits there.
inline constexpr timing_method warm{false};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
