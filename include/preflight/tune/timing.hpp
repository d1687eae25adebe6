// pf::timing, and the options for measuring one. These are plain data: nothing here throws or waits.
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
  double spread = 0;        ///< The interquartile range over the median: 0.01 is 1%.
  int samples = 0;          ///< Each sample is the mean of a batch of calls. 0 if nothing was timed.
  bool is_cold = false;     ///< Whether the buffers were out of the L2 cache for every call.
  std::string remark;       ///< What could not be done as asked, and why. Usually empty.
};

/// How to measure. Start from pf::cold or pf::warm.
struct timing_method {
  bool is_cold = true;    ///< Whether the buffers are kept out of the cache.
  double seconds = 0.25;  ///< Sampling ends after this long, once there are three samples.
  double spread = 0.005;  ///< It ends sooner when the spread is below this.
};

/// The default: each call works on copies of the buffers that are not in the cache.
inline constexpr timing_method cold{};

/// The buffers stay in the cache between calls, as far as they fit.
inline constexpr timing_method warm{false};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
