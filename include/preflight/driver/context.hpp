// The context that a stream's work runs in.
#pragma once

#include <preflight/driver/entry_points.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Finds a stream's context and its id. Only the id identifies a context: cudaDeviceReset reuses the address.
class PREFLIGHT_LOCAL stream_context {
 public:
  // With a `known_owner`, this makes no driver call and leaves id() unset.
  PREFLIGHT_HOT explicit stream_context(cudaStream_t stream, CUcontext known_owner = nullptr) noexcept
      : owner_(known_owner) {
    static thread_local bool thread_has_context = false;
    if (known_owner || PREFLIGHT_UNLIKELY(result_ != CUDA_SUCCESS)) return;
    if (stream && stream != cudaStreamLegacy && stream != cudaStreamPerThread) {
      result_ = calls.context_of(stream, &owner_);
      if (PREFLIGHT_UNLIKELY(result_ == CUDA_ERROR_NOT_SUPPORTED)) find_green_owner(stream);
      if (PREFLIGHT_UNLIKELY(result_ != CUDA_SUCCESS)) return;
    } else if (PREFLIGHT_UNLIKELY(!thread_has_context)) {
      // cuCtxGetId fails on a thread with no context, and compute-sanitizer reports every failed call.
      CUcontext current = nullptr;
      thread_has_context = calls.current_context(&current) == CUDA_SUCCESS && current;
      if (!current) {
        start_runtime();
        return;
      }
    }
    result_ = calls.context_id(owner_, &id_);
    const bool is_destroyed =
        result_ == CUDA_ERROR_INVALID_CONTEXT || result_ == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (PREFLIGHT_UNLIKELY(is_destroyed) && !owner_) start_runtime();
  }

  stream_context(const stream_context&) = delete;
  stream_context& operator=(const stream_context&) = delete;
  PREFLIGHT_INLINE ~stream_context() {
    if (PREFLIGHT_UNLIKELY(pushed_)) calls.pop_context(&owner_);
  }

  PREFLIGHT_INLINE CUresult result() const noexcept { return result_; }
  PREFLIGHT_INLINE unsigned long long id() const noexcept { return id_; }

  // The context that a user-created stream belongs to. Null for a default stream.
  PREFLIGHT_INLINE CUcontext owner() const noexcept { return owner_; }

  // Makes the context current for this object's lifetime, or returns the error from looking it up.
  PREFLIGHT_HOT CUresult enter() noexcept {
    if (result_ != CUDA_SUCCESS || !owner_) return result_;
    CUcontext current = nullptr;
    CUresult entered = calls.current_context(&current);
    if (PREFLIGHT_UNLIKELY(entered == CUDA_SUCCESS && current != owner_)) {
      entered = calls.push_context(owner_);
      pushed_ = entered == CUDA_SUCCESS;
    }
    return entered;
  }

  const driver& calls = the_driver();

 private:
  // With drivers for CUDA 12.6 to 12.9, cuStreamGetCtx returns "not supported" for a green context's stream.
  // If the stream is not green either, this uses the current context, as <<<>>> does.
  PREFLIGHT_COLD void find_green_owner(cudaStream_t stream) noexcept {
    CUgreenCtx green = nullptr;
    owner_ = nullptr;
    const bool is_green =
        calls.green_context_of && calls.green_context_of(stream, &green) == CUDA_SUCCESS && green;
    result_ = is_green ? calls.context_from_green(&owner_, green) : CUDA_SUCCESS;
  }

  // A new thread has no context, and a reset leaves a destroyed one. cudaSetDevice binds the context that
  // <<<>>> would use, and unlike cudaFree(0) it does not invalidate a capture.
  PREFLIGHT_COLD void start_runtime() noexcept {
    const last_error_guard guard;
    int device = 0;
    result_ = to_driver(cudaGetDevice(&device));
    if (result_ == CUDA_SUCCESS) result_ = to_driver(cudaSetDevice(device));
    if (result_ == CUDA_SUCCESS) result_ = calls.context_id(nullptr, &id_);
  }

  CUresult result_ = calls.loaded;
  bool pushed_ = false;
  CUcontext owner_ = nullptr;
  unsigned long long id_ = 0;
};

// Switches this thread's stream capture mode for a scope. In the default mode, many driver calls would
// invalidate a capture that is open on another stream.
class PREFLIGHT_LOCAL capture_mode_scope {
 public:
  PREFLIGHT_INLINE explicit capture_mode_scope(
      CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED) noexcept
      : mode_(mode) {
    swap();
  }
  capture_mode_scope(const capture_mode_scope&) = delete;
  capture_mode_scope& operator=(const capture_mode_scope&) = delete;
  PREFLIGHT_INLINE ~capture_mode_scope() { swap(); }

 private:
  PREFLIGHT_COLD void swap() noexcept {
    if (the_driver().loaded == CUDA_SUCCESS) the_driver().swap_capture_mode(&mode_);
  }

  CUstreamCaptureMode mode_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
