// What is done at each of CUDA's functions. They are told by name, since their numbers grow with each
// toolkit.
#pragma once

#include "run/inject/thread_watch.hpp"

namespace preflight::detail::run {

struct api_call {
  const CUpti_CallbackData& data;
  bool has_per_thread_stream;

  bool is_entering() const { return data.callbackSite == CUPTI_API_ENTER; }
  CUresult result() const {
    return data.functionReturnValue ? *static_cast<const CUresult*>(data.functionReturnValue) : CUDA_SUCCESS;
  }
  cudaStream_t resolved(cudaStream_t stream) const {
    return has_per_thread_stream ? resolve_stream<true>(stream) : stream;
  }

  template <class Parameters>
  const Parameters& parameters() const {
    return *static_cast<const Parameters*>(data.functionParams);
  }
};

using call_handler = void (*)(const api_call& call);

template <class Parameters>
void on_launch(const api_call& call) {
  if (!call.is_entering()) return thread_watch::own().leave(call.result());
  launch_call launch = call_of(call.parameters<Parameters>());
  launch.stream = call.resolved(launch.stream);
  thread_watch::own().enter(launch);
}

template <class Parameters>
void on_node(const api_call& call) {
  thread_watch& watch = thread_watch::own();
  call.is_entering() ? watch.enter(call_of_node(call.parameters<Parameters>().nodeParams))
                     : watch.leave(call.result());
}

inline void on_graph_launch(const api_call& call) {
  if (!call.is_entering()) return thread_watch::own().leave_graph(call.result());
  thread_watch::own().enter_graph(call.resolved(call.parameters<cuGraphLaunch_params>().hStream));
}

// `Parameters` is void where CUPTI does not give them.
template <class Parameters>
void on_runtime_launch(const api_call& call) {
  thread_watch& watch = thread_watch::own();
  if (std::exchange(watch.driver_saw_launch, !call.is_entering()) || call.is_entering() ||
      call.result() == CUDA_SUCCESS)
    return;
  launch_call launch;
  if constexpr (!std::is_void_v<Parameters>) launch = call_of(call.parameters<Parameters>());
  launch.stream = call.resolved(launch.stream);
  watch.refused_by_runtime(launch, call.data.symbolName, call.result());
}

// Runs `Note` on the parameters of a call that has succeeded.
template <class Parameters, void (*Note)(const Parameters&)>
void after(const api_call& call) {
  if (!call.is_entering() && call.result() == CUDA_SUCCESS) Note(call.parameters<Parameters>());
}

// A module or a function is in the context of its module, or else in the current one.
template <class Handle>
void note_context(Handle handle, const void* owner = nullptr) {
  CUcontext current = nullptr;
  constexpr bool has_context = std::is_same_v<Handle, CUmodule> || std::is_same_v<Handle, CUfunction>;
  if (has_context && the_driver().loaded == CUDA_SUCCESS &&
      the_driver().current_context(&current) == CUDA_SUCCESS)
    the_images().set_context(handle, the_images().context_of(owner, current));
}

template <class Parameters, auto Handle, auto Image>
void note_memory(const Parameters& p) {
  the_images().add(*(p.*Handle), loaded_image::of_memory(p.*Image));
  note_context(*(p.*Handle));
}

template <class Parameters, auto Handle, auto Path>
void note_file(const Parameters& p) {
  the_images().add(*(p.*Handle), loaded_image::of_file(p.*Path));
  note_context(*(p.*Handle));
}

template <class Parameters, auto Handle, auto Owner>
void note_alias(const Parameters& p) {
  the_images().add_alias(*(p.*Handle), p.*Owner);
  note_context(*(p.*Handle));
}

template <class Parameters, auto Handle, auto Owner>
void note_named(const Parameters& p) {
  the_images().add_alias(*(p.*Handle), p.*Owner, p.name);
  note_context(*(p.*Handle), p.*Owner);
}

template <class Parameters, auto Handle>
void on_unload(const api_call& call) {
  if (call.is_entering()) the_kernels().forget(the_images().remove(call.parameters<Parameters>().*Handle));
}

inline void note_kernels(const cuLibraryEnumerateKernels_params& p) {
  static const handle_driver handles;
  unsigned count = 0;
  if (handles.loaded == CUDA_SUCCESS) handles.kernel_count(&count, p.lib);
  for (unsigned i = 0; i < std::min(count, p.numKernels); ++i) the_images().add_alias(p.kernels[i], p.lib);
}

inline void on_memory_change(const api_call& call) {
  if (!call.is_entering()) ++memory_epoch;
}

inline void on_possible_context_end(const api_call& call) {
  call.is_entering() ? event_poller::of_process().pause() : event_poller::of_process().resume();
  on_memory_change(call);
}

// CUPTI may not tell of a green context's end.
inline void on_green_context_end(const api_call& call) {
  on_possible_context_end(call);
  CUcontext ending = nullptr;
  if (call.is_entering() && the_driver().context_from_green &&
      the_driver().context_from_green(&ending, call.parameters<cuGreenCtxDestroy_params>().hCtx) ==
          CUDA_SUCCESS)
    close_journal(ending);
}

// Some error macros reset the device before they exit, which would clear a fault that no call has reported.
inline void on_context_end(const api_call& call) {
  if (call.is_entering()) look_for_fault();
  on_possible_context_end(call);
}

inline void on_other_call(const api_call& /*call*/) {}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PREFLIGHT_NOTE(function, note, handle, source) \
  {#function, after<function##_params,                 \
                    note<function##_params, &function##_params::handle, &function##_params::source>>}
#define PREFLIGHT_HANDLE(function, handler) {#function, handler<function##_params>}
// NOLINTEND(bugprone-macro-parentheses)

inline const std::map<std::string_view, call_handler>& named_handlers() {
  static const auto* const handlers = new std::map<std::string_view, call_handler>{
      PREFLIGHT_HANDLE(cuLaunchKernel, on_launch),
      PREFLIGHT_HANDLE(cuLaunchKernelEx, on_launch),
      PREFLIGHT_HANDLE(cuLaunchCooperativeKernel, on_launch),
      PREFLIGHT_HANDLE(cudaLaunchKernel_v7000, on_runtime_launch),
      PREFLIGHT_HANDLE(cudaLaunchKernelExC_v11060, on_runtime_launch),
      PREFLIGHT_HANDLE(cudaLaunchCooperativeKernel_v9000, on_runtime_launch),
      {"__cudaLaunchKernel_v13000", on_runtime_launch<void>},
      {"cuGraphLaunch", on_graph_launch},
      PREFLIGHT_HANDLE(cuGraphAddKernelNode, on_node),
      PREFLIGHT_HANDLE(cuGraphAddKernelNode_v2, on_node),
      PREFLIGHT_HANDLE(cuGraphKernelNodeSetParams, on_node),
      PREFLIGHT_HANDLE(cuGraphKernelNodeSetParams_v2, on_node),
      PREFLIGHT_HANDLE(cuGraphExecKernelNodeSetParams, on_node),
      PREFLIGHT_HANDLE(cuGraphExecKernelNodeSetParams_v2, on_node),
      PREFLIGHT_HANDLE(cuGraphAddNode, on_node),
      PREFLIGHT_HANDLE(cuGraphAddNode_v2, on_node),
      PREFLIGHT_HANDLE(cuGraphNodeSetParams, on_node),
      PREFLIGHT_HANDLE(cuGraphExecNodeSetParams, on_node),
      PREFLIGHT_NOTE(cuModuleLoad, note_file, module, fname),
      PREFLIGHT_NOTE(cuModuleLoadData, note_memory, module, image),
      PREFLIGHT_NOTE(cuModuleLoadDataEx, note_memory, module, image),
      PREFLIGHT_NOTE(cuModuleLoadFatBinary, note_memory, module, fatCubin),
      PREFLIGHT_NOTE(cuLibraryLoadData, note_memory, library, code),
      PREFLIGHT_NOTE(cuLibraryLoadFromFile, note_file, library, fileName),
      PREFLIGHT_NOTE(cuModuleGetFunction, note_named, hfunc, hmod),
      PREFLIGHT_NOTE(cuLibraryGetKernel, note_named, pKernel, library),
      PREFLIGHT_NOTE(cuLibraryGetModule, note_alias, pMod, library),
      PREFLIGHT_NOTE(cuKernelGetFunction, note_alias, pFunc, kernel),
      {"cuLibraryEnumerateKernels", after<cuLibraryEnumerateKernels_params, note_kernels>},
      {"cuModuleUnload", on_unload<cuModuleUnload_params, &cuModuleUnload_params::hmod>},
      {"cuLibraryUnload", on_unload<cuLibraryUnload_params, &cuLibraryUnload_params::library>},
  };
  return *handlers;
}

#undef PREFLIGHT_NOTE
#undef PREFLIGHT_HANDLE

// Null for a function that is not watched at all. `name` has no "_ptsz".
inline call_handler handler_for(const std::string& name) {
  if (const auto named = named_handlers().find(name); named != named_handlers().end()) return named->second;
  // These return no error code, or only one that an earlier call returned.
  if (starts_with_any(name, {"__cuda", "cudaGetError", "cudaCreateChannelDesc", "cudaGetLastError",
                             "cudaPeekAtLastError"}))
    return nullptr;
  // These come with every launch, from us or from the program.
  if (starts_with_any(name, {"cuStreamWriteValue32", "cuStreamGetId", "cuThreadExchangeStreamCaptureMode",
                             "cuPointerGetAttribute", "cuCtxGetId", "cuCtxGetCurrent", "cuCtxGetDevice",
                             "cuStreamGetCtx", "cuStreamIsCapturing", "cuStreamGetCaptureInfo",
                             "cuGetProcAddress", "cuKernelGetName", "cuFuncGetName", "cudaGetDevice_"}))
    return nullptr;
  if (starts_with_any(name, {"cuCtxDestroy", "cuDevicePrimaryCtxReset"})) return on_context_end;
  if (name == "cuGreenCtxDestroy") return on_green_context_end;
  if (starts_with_any(name,
                      {"cuDevicePrimaryCtxRelease", "cuCtxDetach", "cudaDeviceReset", "cudaThreadExit"}))
    return on_possible_context_end;
  if (starts_with(name, "cuda")) return on_other_call;
  for (const char* const part : {"Alloc", "Free", "Map", "Unmap", "egister", "Access", "Trim", "MemHandle",
                                 "PoolDestroy", "PoolImport", "ExternalMemory", "SetLimit"}) {
    if (contains(name, part)) return on_memory_change;
  }
  return on_other_call;
}

}  // namespace preflight::detail::run
