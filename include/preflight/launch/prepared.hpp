// A type-erased plan. The runtime works on this, so it is compiled once for all of a file's kernels.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/check/status.hpp>
#include <preflight/driver/attribute_store.hpp>
#include <preflight/driver/binding.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct prepared_launch {
  // These are out of line, or every launch site would compile them again.
  PREFLIGHT_LOCAL __attribute__((noinline)) prepared_launch() noexcept {}
  PREFLIGHT_LOCAL __attribute__((noinline)) ~prepared_launch() {}
  // There is no move: it would leave a plan that looks valid but no longer retains its library.
  PREFLIGHT_INLINE prepared_launch(const prepared_launch&) = default;
  prepared_launch& operator=(const prepared_launch&) = default;

  const binding* bound = nullptr;  // null when refused
  cudaStream_t stream = nullptr;
  CUcontext stream_owner = nullptr;            // the context of a user-created stream passed to configure
  cudaStream_t (*current_stream)() = nullptr;  // if set, each launch calls it to get its stream
  launch_shape shape;
  call_site site{"", 0};
  kernel_state* kernel = nullptr;
  const description* described = nullptr;
  double min_occupancy = 0;
  status refusal;
  counted_ref<counted> library;
  counted_ref<attribute_store> attributes;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
