#include "run/fake/cuda_and_cupti.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>

#include "runtime/fake/entries.hpp"

namespace fake {
namespace {

// A callback's number is its place here.
const std::vector<std::string> functions{"",
                                         "cuLaunchKernel",
                                         "cuLibraryLoadData",
                                         "cuLibraryGetKernel",
                                         "cuLibraryUnload",
                                         "cuCtxSynchronize",
                                         "cuMemAlloc_v2",
                                         "cuMemFree_v2",
                                         "cuMemcpyDtoH_v2",
                                         "cuMemsetD32Async",
                                         "cuStreamWaitValue32_v2",
                                         "cuLaunchHostFunc"};
CUpti_CallbackFunc subscriber = nullptr;
std::set<CUpti_CallbackId> enabled;

void* entry_named(std::string_view name, int version = 13000) {
  const std::vector<entry> own{
      {"cuFuncGetName", [](const char** out, function* asked) { return answer(out, asked->owner->symbol); }},
      {"cuFuncGetModule", [](void** out, function* /*asked*/) { return answer(out, nullptr); }},
      {"cuFuncGetParamInfo", [](function* asked, std::size_t index, std::size_t* offset, std::size_t* bytes) {
         using of_kernel = CUresult(kernel*, std::size_t, std::size_t*, std::size_t*);
         return reinterpret_cast<of_kernel*>(entry_named("cuKernelGetParamInfo"))(asked->owner, index, offset,
                                                                                  bytes);
       }}};
  void* found = nullptr;
  for (const std::vector<entry>& entries : {driver_entries(), library_entries(), own}) {
    for (const entry& each : entries) {
      if (each.name == name && each.since <= version) found = each.function;
    }
  }
  return found;
}

}  // namespace

void start() {
  current_context() = &primary_context(large);
  const char* const path = std::getenv("CUDA_INJECTION64_PATH");
  if (void* const library = path ? dlopen(path, RTLD_NOW) : nullptr)
    reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
}

CUresult call(const char* name, const void* parameters, const std::function<CUresult()>& body) {
  const auto id =
      static_cast<CUpti_CallbackId>(std::find(functions.begin(), functions.end(), name) - functions.begin());
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{CUPTI_API_ENTER, name, parameters, &result, nullptr, nullptr, 0, nullptr, 0};
  if (enabled.count(id) != 0) subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  result = body();
  data.callbackSite = CUPTI_API_EXIT;
  if (enabled.count(id) != 0) subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  return result;
}

CUresult launch_on(cudaStream_t stream, kernel& launched, unsigned blocks, unsigned threads,
                   unsigned shared_bytes, std::vector<void*> arguments) {
  cuLaunchKernel_params given{reinterpret_cast<CUfunction>(&launched),
                              blocks,
                              1,
                              1,
                              threads,
                              1,
                              1,
                              shared_bytes,
                              stream,
                              arguments.data(),
                              nullptr};
  return call("cuLaunchKernel", &given, [&] {
    static auto* const launch_kernel =
        reinterpret_cast<CUresult (*)(const CUlaunchConfig*, function*, void**, void**)>(
            entry_named("cuLaunchKernelEx"));
    if (static_cast<int>(threads) > launched.facts.max_threads) return CUDA_ERROR_INVALID_VALUE;
    const CUlaunchConfig config{blocks, 1, 1, threads, 1, 1, shared_bytes, stream, nullptr, 0};
    const bool is_replaced = given.f != reinterpret_cast<CUfunction>(&launched);
    return launch_kernel(&config,
                         is_replaced ? reinterpret_cast<function*>(given.f) : &launched.functions[large],
                         given.kernelParams, nullptr);
  });
}

}  // namespace fake

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): CUDA's
CUresult cuDriverGetVersion(int* version) {
  return fake::answer(version, fake::driver_is("12.0") ? 12000 : 13000);
}
CUresult cuGetErrorString(CUresult /*code*/, const char** words) { return fake::answer(words, "an error"); }
CUresult cuGetErrorName(CUresult /*code*/, const char** name) {
  return fake::answer(name, "CUDA_ERROR_FAKE");
}

CUresult cuGetProcAddress(const char* name, void** out, int version, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*found*/) {
  return fake::answer(out, std::string_view(name) == "cuGetProcAddress"
                               ? reinterpret_cast<void*>(cuGetProcAddress)
                               : fake::entry_named(name, version));
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc callback,
                           void* /*own_data*/) {
  fake::subscriber = callback;
  return fake::driver_is("profiled") ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= fake::functions.size())
    return CUPTI_ERROR_INVALID_PARAMETER;
  *name = fake::functions[id].c_str();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t /*enable*/, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) fake::enabled.insert(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** name) {
  *name = "CUPTI_ERROR_FAKE";
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
