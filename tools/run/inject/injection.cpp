// The library that the driver loads into each of the program's processes, as CUDA_INJECTION64_PATH asks.
#include "run/inject/calls.hpp"

namespace preflight::detail::run {
namespace {

struct watched_function {
  call_handler handler = nullptr;
  bool has_per_thread_stream = false;
};

constexpr CUpti_CallbackId most_functions = 2048;
watched_function driver_functions[most_functions];
watched_function runtime_functions[most_functions];

void on_api_call(bool is_driver, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const watched_function& function = (is_driver ? driver_functions : runtime_functions)[id % most_functions];
  const api_call call{data, function.has_per_thread_stream};
  const bool needs_no_parameters =
      function.handler == on_runtime_launch<void> || function.handler == on_possible_context_end;
  if (function.handler && (data.functionParams || needs_no_parameters)) function.handler(call);
  if (!call.is_entering() && call.result() != CUDA_SUCCESS) report_if_fault(call.result());
}

void on_callback(void* /*own_data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (std::exchange(is_watching, true)) return;
  const int programs_errno = errno;
  try {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      CUcontext const ending = static_cast<const CUpti_ResourceData*>(data)->context;
      close_journal(ending);
      the_images().forget_context(ending);
    } else {
      on_api_call(domain == CUPTI_CB_DOMAIN_DRIVER_API, id, *static_cast<const CUpti_CallbackData*>(data));
    }
  } catch (const std::exception& error) {
    notify_failure(joined("watching a call failed: ", error.what()));
  }
  errno = programs_errno;
  is_watching = false;
}

CUptiResult enable(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                   watched_function* functions) {
  for (CUpti_CallbackId id = 1; id < most_functions; ++id) {
    const char* given = nullptr;
    if (cuptiGetCallbackName(domain, id, &given) != CUPTI_SUCCESS || !given) continue;
    std::string name = given;
    erase_all(name, "_ptsz");
    functions[id] = {handler_for(name), name != given};
    const CUptiResult result =
        functions[id].handler ? cuptiEnableCallback(1, subscriber, domain, id) : CUPTI_SUCCESS;
    if (result != CUPTI_SUCCESS && functions[id].handler != on_other_call) return result;
  }
  return CUPTI_SUCCESS;
}

// Why the process cannot be watched; empty if it can.
std::string start_watching() {
  if (const int failure = the_recorder().open())
    return joined("it gets no System V shared memory (", std::strerror(failure), "). See ipcs -l.");
  only_patterns();
  CUpti_SubscriberHandle subscriber = nullptr;
  CUptiResult result = cuptiSubscribe(&subscriber, on_callback, nullptr);
  if (result == CUPTI_SUCCESS) result = enable(subscriber, CUPTI_CB_DOMAIN_DRIVER_API, driver_functions);
  if (result == CUPTI_SUCCESS) result = enable(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, runtime_functions);
  if (result == CUPTI_SUCCESS)
    result = cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                 CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  if (result == CUPTI_SUCCESS) return {};
  const char* name = "an unknown error";
  cuptiGetResultString(result, &name);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED || result == CUPTI_ERROR_MAX_LIMIT_REACHED) {
    return joined("another profiler holds CUPTI, which serves one at a time (", name,
                  "). Run the program without Nsight, compute-sanitizer or a profiler of its own.");
  }
  return joined("CUPTI does not start (", name,
                "). It needs a driver as new as the toolkit that built preflight-run.");
}

}  // namespace
}  // namespace preflight::detail::run

// NOLINTNEXTLINE(readability-identifier-naming): the name that the driver calls
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  namespace run = preflight::detail::run;
  static const bool has_started = [] {
    const std::string why_not = run::start_watching();
    why_not.empty() ? run::the_recorder().announce() : run::notify_failure(why_not);
    return true;
  }();
  return has_started ? 1 : 0;
}
