// The library that the driver loads into each of the program's processes, as CUDA_INJECTION64_PATH asks. It
// subscribes to CUPTI, and gives each of CUDA's functions its handler.
#include <preflight/binary/symbol.hpp>
#include <preflight/guard/launch_hold.hpp>

#include "run/inject/handlers.hpp"
#include "run/inject/images.hpp"
#include "run/inject/journals.hpp"
#include "run/inject/kernels.hpp"
#include "run/inject/launch_tracker.hpp"
#include "run/inject/pools.hpp"
#include "run/inject/python/interpreter.hpp"
#include "run/inject/subscription.hpp"
#include "run/libraries.hpp"

namespace preflight::detail::run {
namespace {

// Runs `Record` on the parameters of a call that has succeeded.
template <class Parameters, void (*Record)(const Parameters&)>
void after(const api_call& call) {
  if (!call.is_entering() && call.result() == CUDA_SUCCESS) Record(call.parameters<Parameters>());
}

// A module or a function is in the context of its module, or else in the current one.
template <class Handle>
void record_context(Handle handle, const void* owner = nullptr) {
  CUcontext current = nullptr;
  constexpr bool has_context = std::is_same_v<Handle, CUmodule> || std::is_same_v<Handle, CUfunction>;
  if (has_context && the_driver().loaded == CUDA_SUCCESS &&
      the_driver().current_context(&current) == CUDA_SUCCESS)
    set_context(handle, context_of(owner, current));
}

template <class Parameters, auto Handle, auto Image>
void record_memory(const Parameters& p) {
  add_image(*(p.*Handle), p.*Image);
  record_context(*(p.*Handle));
}

template <class Parameters, auto Handle, auto Path>
void record_file(const Parameters& p) {
  add_image_file(*(p.*Handle), p.*Path);
  record_context(*(p.*Handle));
}

template <class Parameters, auto Handle, auto Owner>
void record_alias(const Parameters& p) {
  add_alias(*(p.*Handle), p.*Owner);
  record_context(*(p.*Handle));
}

template <class Parameters, auto Handle, auto Owner>
void record_named(const Parameters& p) {
  add_alias(*(p.*Handle), p.*Owner, p.name);
  record_context(*(p.*Handle), p.*Owner);
}

template <class Parameters, auto Handle>
void on_unload(const api_call& call) {
  if (call.is_entering()) forget_kernels(remove_image(call.parameters<Parameters>().*Handle));
}

void record_kernels(const cuLibraryEnumerateKernels_params& p) {
  add_library_kernels(p.lib, p.kernels, p.numKernels);
}

void record_link_input(const cuLinkAddData_v2_params& p) {
  if (p.type == CU_JIT_INPUT_PTX) add_link_input(p.state, {static_cast<const char*>(p.data), p.size});
}

void record_link(const cuLinkComplete_params& p) {
  if (p.cubinOut && p.sizeOut) complete_link(p.state, {static_cast<const char*>(*p.cubinOut), *p.sizeOut});
}

void record_link_end(const cuLinkDestroy_params& p) { forget_link(p.state); }

void on_memory_change(const api_call& call) {
  if (call.is_entering()) return;
  forget_check_results();
  forget_live_ranges();
}

template <class Parameters, auto Address, auto Bytes>
void on_allocation(const api_call& call) {
  const auto& p = call.parameters<Parameters>();
  if (!call.is_entering() && call.result() == CUDA_SUCCESS)
    record_allocation({*(p.*Address), *(p.*Address) + p.*Bytes});
  on_memory_change(call);
}

template <class Parameters, auto Address>
void on_free(const api_call& call) {
  if (call.is_entering()) forget_allocation(call.parameters<Parameters>().*Address);
  on_memory_change(call);
}

void on_possible_context_end(const api_call& call) {
  call.is_entering() ? pause_polling() : resume_polling();
  on_memory_change(call);
}

// CUPTI may not report a green context's end.
void on_green_context_end(const api_call& call) {
  on_possible_context_end(call);
  CUcontext ending = nullptr;
  if (call.is_entering() && the_driver().context_from_green &&
      the_driver().context_from_green(&ending, call.parameters<cuGreenCtxDestroy_params>().hCtx) ==
          CUDA_SUCCESS)
    close_journal(ending);
}

// Some error macros reset the device before they exit, which would clear a fault that no call has reported.
void on_context_end(const api_call& call) {
  if (call.is_entering()) look_for_fault();
  on_possible_context_end(call);
}

void on_other_call(const api_call& /*call*/) {}

// Null for a function that is not watched at all. Functions are told by name, since their ids grow with each
// toolkit. `name` has no "_ptsz".
call_handler handler_for(const std::string& name) {
  if (const call_handler handler = launch_handler_for(name)) return handler;
  if (const call_handler handler = copy_handler_for(name)) return handler;
  if (const call_handler handler = tensor_map_handler_for(name)) return handler;
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PREFLIGHT_RECORD(function, record, handle, source)                                              \
  {                                                                                                     \
    #function, after<function##_params,                                                                 \
                     record<function##_params, &function##_params::handle, &function##_params::source>> \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  static constexpr std::pair<std::string_view, call_handler> recorders[] = {
      PREFLIGHT_RECORD(cuModuleLoad, record_file, module, fname),
      PREFLIGHT_RECORD(cuModuleLoadData, record_memory, module, image),
      PREFLIGHT_RECORD(cuModuleLoadDataEx, record_memory, module, image),
      PREFLIGHT_RECORD(cuModuleLoadFatBinary, record_memory, module, fatCubin),
      PREFLIGHT_RECORD(cuLibraryLoadData, record_memory, library, code),
      PREFLIGHT_RECORD(cuLibraryLoadFromFile, record_file, library, fileName),
      PREFLIGHT_RECORD(cuModuleGetFunction, record_named, hfunc, hmod),
      PREFLIGHT_RECORD(cuLibraryGetKernel, record_named, pKernel, library),
      PREFLIGHT_RECORD(cuLibraryGetModule, record_alias, pMod, library),
      PREFLIGHT_RECORD(cuKernelGetFunction, record_alias, pFunc, kernel),
      {"cuLibraryEnumerateKernels", after<cuLibraryEnumerateKernels_params, record_kernels>},
      {"cuModuleUnload", on_unload<cuModuleUnload_params, &cuModuleUnload_params::hmod>},
      {"cuLibraryUnload", on_unload<cuLibraryUnload_params, &cuLibraryUnload_params::library>},
      {"cuLinkAddData_v2", after<cuLinkAddData_v2_params, record_link_input>},
      {"cuLinkComplete", after<cuLinkComplete_params, record_link>},
      {"cuLinkDestroy", after<cuLinkDestroy_params, record_link_end>},
      {"cuMemAlloc_v2",
       on_allocation<cuMemAlloc_v2_params, &cuMemAlloc_v2_params::dptr, &cuMemAlloc_v2_params::bytesize>},
      {"cuMemAllocManaged", on_allocation<cuMemAllocManaged_params, &cuMemAllocManaged_params::dptr,
                                          &cuMemAllocManaged_params::bytesize>},
      {"cuMemAddressReserve", on_allocation<cuMemAddressReserve_params, &cuMemAddressReserve_params::ptr,
                                            &cuMemAddressReserve_params::size>},
      {"cuMemFree_v2", on_free<cuMemFree_v2_params, &cuMemFree_v2_params::dptr>},
      {"cuMemFreeAsync", on_free<cuMemFreeAsync_params, &cuMemFreeAsync_params::dptr>},
      {"cuMemAddressFree", on_free<cuMemAddressFree_params, &cuMemAddressFree_params::ptr>},
  };
#undef PREFLIGHT_RECORD
  for (const auto& [function, handler] : recorders) {
    if (function == name) return handler;
  }
  // These return no error code, or only one that an earlier call returned.
  if (starts_with_any(name, {"__cuda", "cudaGetError", "cudaCreateChannelDesc", "cudaGetLastError",
                             "cudaPeekAtLastError"}))
    return nullptr;
  // These come with every launch, from us or from the program.
  if (starts_with_any(name, {"cuEventRecord", "cuStreamWriteValue32", "cuStreamGetId",
                             "cuThreadExchangeStreamCaptureMode", "cuPointerGetAttribute", "cuCtxGetId",
                             "cuCtxGetCurrent", "cuCtxGetDevice", "cuStreamGetCtx", "cuStreamIsCapturing",
                             "cuStreamGetCaptureInfo", "cuGetProcAddress", "cuKernelGetName", "cuFuncGetName",
                             "cudaGetDevice_"}))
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

// Whether a function's work may wait for a later launch. The launches that have a handler see to themselves.
bool may_enqueue_wait(const std::string& name) {
  return !launch_handler_for(name) &&
         starts_with_any(name, {"cuStreamWait", "cuStreamBatchMemOp", "cuStreamAddCallback", "cuLaunch",
                                "cuWaitExternal", "cuCtxWaitEvent", "cuGreenCtxWaitEvent", "cudaStreamWait",
                                "cudaStreamAddCallback", "cudaLaunchHostFunc", "cudaWaitExternal"});
}

struct watched_function {
  call_handler handler = nullptr;
  bool has_per_thread_stream = false;
  bool may_enqueue_wait = false;
};

constexpr CUpti_CallbackId max_functions = 2048;
watched_function driver_functions[max_functions];
watched_function runtime_functions[max_functions];

void on_api_call(bool is_driver, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const watched_function& function = (is_driver ? driver_functions : runtime_functions)[id % max_functions];
  const api_call call{data, function.has_per_thread_stream};
  const bool needs_no_parameters =
      function.handler == on_opaque_runtime_launch || function.handler == on_possible_context_end;
  prepare_new_context();
  if (call.is_entering() && function.may_enqueue_wait) guard::unjournaled_call::begin();
  if (function.handler && (data.functionParams || needs_no_parameters)) function.handler(call);
  if (!call.is_entering()) report_stopped_accesses();
  if (!call.is_entering() && call.result() != CUDA_SUCCESS) report_if_fault(call.result());
}

void on_context_change(CUpti_CallbackId id, CUcontext context) {
  const bool is_new = id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED;
  note_new_context(is_new ? context : nullptr);
  if (is_new) return;
  close_journal(context);
  forget_context(context);
}

void on_callback(void* /*own_data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (std::exchange(is_in_own_code, true)) return;
  const int original_errno = errno;
  try {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      on_context_change(id, static_cast<const CUpti_ResourceData*>(data)->context);
    } else {
      on_api_call(domain == CUPTI_CB_DOMAIN_DRIVER_API, id, *static_cast<const CUpti_CallbackData*>(data));
    }
  } catch (const std::exception& error) {
    notify_failure(joined("watching a call failed: ", error.what()));
  }
  if (domain != CUPTI_CB_DOMAIN_RESOURCE &&
      static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_EXIT)
    guard::unjournaled_call::end();
  errno = original_errno;
  is_in_own_code = false;
}

// This and the next return why the process cannot be watched; empty if it can.
std::string enable(CUpti_CallbackDomain domain, watched_function* functions) {
  for (CUpti_CallbackId id = 1; id < max_functions; ++id) {
    const char* const given = the_subscription.function_name(domain, id);
    if (!given) continue;
    std::string name = given;
    erase_all(name, "_ptsz");
    functions[id] = {handler_for(name), name != given, may_enqueue_wait(name)};
    std::string why_not = functions[id].handler ? the_subscription.enable(domain, id) : "";
    if (!why_not.empty() && functions[id].handler != on_other_call) return why_not;
  }
  return {};
}

std::string start_watching() {
  if (const int failure = the_recorder().open())
    return joined("it gets no System V shared memory (", std::strerror(failure), "). See ipcs -l.");
  only_patterns();  // before the program can change its environment
  start_package_soon();
  std::string why_not = the_subscription.start(on_callback);
  if (why_not.empty()) why_not = enable(CUPTI_CB_DOMAIN_DRIVER_API, driver_functions);
  if (why_not.empty()) why_not = enable(CUPTI_CB_DOMAIN_RUNTIME_API, runtime_functions);
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}) {
    if (why_not.empty()) why_not = the_subscription.enable(CUPTI_CB_DOMAIN_RESOURCE, id);
  }
  return why_not;
}

}  // namespace
}  // namespace preflight::detail::run

// NOLINTNEXTLINE(readability-identifier-naming): the name that the driver calls
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  namespace run = preflight::detail::run;
  static const bool has_started = [] {
    const std::string why_not = run::start_watching();
    why_not.empty() ? run::the_recorder().notify_launcher() : run::notify_failure(why_not);
    return true;
  }();
  return has_started ? 1 : 0;
}
