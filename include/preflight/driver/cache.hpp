// Creates, finds and frees a kernel's bindings. Lookup is lock-free.
#pragma once

#include <preflight/driver/binding.hpp>
#include <preflight/driver/context.hpp>
#include <preflight/driver/query.hpp>
#include <preflight/support/shared_list.hpp>

#include <cstdlib>
#include <cstring>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL PREFLIGHT_INLINE inline bool& exit_flag() noexcept {
  static bool exiting = false;
  return exiting;
}

// During static destruction, cudart may already have unloaded a kernel whose handle is still cached.
PREFLIGHT_LOCAL PREFLIGHT_INLINE inline bool is_exiting() noexcept {
  return __atomic_load_n(&exit_flag(), __ATOMIC_RELAXED);
}

PREFLIGHT_COLD inline void mark_exiting() noexcept { __atomic_store_n(&exit_flag(), true, __ATOMIC_RELAXED); }

PREFLIGHT_COLD inline CUresult find_by_stub(const kernel_state& self, binding& found) noexcept {
  const void* const stub = self.key;
  const last_error_guard guard;
  CUresult result = to_driver(cudaGetFuncBySymbol(&found.function, stub));
#if CUDART_VERSION >= 13000  // in 12.4, cudaGetKernel does not return a driver handle
  if (result == CUDA_SUCCESS) result = to_driver(cudaGetKernel(&found.handle, stub));
#endif
  // cudart's error for an unknown function varies with its version.
  if (result == CUDA_ERROR_INVALID_HANDLE || result == to_driver(cudaErrorInvalidSymbol) ||
      result == CUDA_ERROR_NOT_FOUND) {
    result = to_driver(cudaErrorInvalidDeviceFunction);
  }
  // Exit handlers run in reverse order, so this one runs before cudart unloads the kernel.
  if (result == CUDA_SUCCESS && !is_exiting()) static_cast<void>(std::atexit(mark_exiting));
  return result;
}

// Creates and caches a binding. On failure, `fresh` keeps the device's properties for the error message.
PREFLIGHT_COLD inline CUresult create_binding(kernel_state& state, stream_context& context,
                                              binding& fresh) noexcept {
  const driver& calls = context.calls;
  fresh.context_id = context.id();
  CUresult result = context.enter();
  if (result == CUDA_SUCCESS) result = query_device(calls, fresh.device);
  if (result == CUDA_SUCCESS) result = state.find(state, fresh);
  if (result == CUDA_SUCCESS) result = query_kernel(calls, fresh.function, fresh.kernel);
  if (result != CUDA_SUCCESS) return result;

  text name;
  state.add_name(state, name);
  std::snprintf(fresh.name, sizeof(fresh.name), "%s", name.c_str());

  void* const storage = std::malloc(sizeof(binding));
  if (!storage) return CUDA_ERROR_OUT_OF_MEMORY;
  push_front(state.bindings, static_cast<binding*>(std::memcpy(storage, &fresh, sizeof(binding))));
  return CUDA_SUCCESS;
}

PREFLIGHT_INLINE inline const binding* find_binding(const kernel_state& state,
                                                    unsigned long long context_id) noexcept {
  const binding* found = load_head(state.bindings);
  while (PREFLIGHT_UNLIKELY(found && found->context_id != context_id)) found = found->next;
  return found;
}

// Called when the kernel's library is unloaded.
inline void free_bindings(kernel_state& state) noexcept {
  while (binding* const first = state.bindings) {
    state.bindings = first->next;
    std::free(first);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
