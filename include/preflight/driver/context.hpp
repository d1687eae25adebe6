// The context that a stream's work runs in.
#pragma once

#include <preflight/driver/entry_points.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Stream 0 is resolved where the user's file is compiled, because the driver functions in use take it as
// legacy.
template <bool PerThread>
cudaStream_t resolve_stream(cudaStream_t stream) noexcept {
  return PerThread && !stream ? cudaStreamPerThread : stream;
}

// Its id tells contexts apart, also across cudaDeviceReset, which keeps the address.
class PREFLIGHT_LOCAL stream_context {
 public:
  PREFLIGHT_INLINE explicit stream_context(cudaStream_t stream) noexcept {
    if (PREFLIGHT_UNLIKELY(result_ != CUDA_SUCCESS)) return;
    if (stream && stream != cudaStreamLegacy && stream != cudaStreamPerThread) {
      result_ = calls.context_of(stream, &to_enter_);
      if (PREFLIGHT_UNLIKELY(result_ != CUDA_SUCCESS)) return;
    } else if (PREFLIGHT_UNLIKELY(!thread_has_context())) {
      // Asked in a way that cannot fail, since compute-sanitizer reports every failed call.
      CUcontext current = nullptr;
      thread_has_context() = calls.current_context(&current) == CUDA_SUCCESS && current;
      if (!current) {
        start_runtime();
        return;
      }
    }
    result_ = calls.context_id(to_enter_, &id_);
    const bool is_gone = result_ == CUDA_ERROR_INVALID_CONTEXT || result_ == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (PREFLIGHT_UNLIKELY(is_gone) && !to_enter_) start_runtime();
  }
  stream_context(const stream_context&) = delete;
  stream_context& operator=(const stream_context&) = delete;
  PREFLIGHT_INLINE ~stream_context() {
    if (PREFLIGHT_UNLIKELY(pushed_)) calls.pop_context(&to_enter_);
  }

  PREFLIGHT_INLINE CUresult result() const noexcept { return result_; }
  PREFLIGHT_INLINE unsigned long long id() const noexcept { return id_; }

  // Makes the context current for as long as this object lives.
  PREFLIGHT_INLINE CUresult enter() noexcept {
    if (!to_enter_) return CUDA_SUCCESS;
    CUcontext current = nullptr;
    CUresult entered = calls.current_context(&current);
    if (PREFLIGHT_UNLIKELY(entered == CUDA_SUCCESS && current != to_enter_)) {
      entered = calls.push_context(to_enter_);
      pushed_ = entered == CUDA_SUCCESS;
    }
    if (entered == CUDA_SUCCESS) to_enter_ = nullptr;
    return entered;
  }

  const driver& calls = the_driver();

 private:
  PREFLIGHT_INLINE static bool& thread_has_context() noexcept {
    static thread_local bool seen = false;
    return seen;
  }

  // A new thread has no context, and a reset leaves a dead one. This binds the one that <<<>>> would, and
  // unlike cudaFree(0) it does not break a capture.
  PREFLIGHT_COLD void start_runtime() noexcept {
    const last_error_guard guard;
    int device = 0;
    result_ = to_driver(cudaGetDevice(&device));
    if (result_ == CUDA_SUCCESS) result_ = to_driver(cudaSetDevice(device));
    if (result_ == CUDA_SUCCESS) result_ = calls.context_id(nullptr, &id_);
  }

  CUresult result_ = calls.loaded;
  CUcontext to_enter_ = nullptr;
  unsigned long long id_ = 0;
  bool pushed_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
