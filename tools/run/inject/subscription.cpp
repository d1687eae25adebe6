#include "run/inject/subscription.hpp"

#include <dlfcn.h>
#include <link.h>

#include <vector>

#include "run/libraries.hpp"
#include "run/shared_records.hpp"

#define PREFLIGHT_CUPTI(function) find<decltype(function)>(#function)

namespace preflight::detail::run {
namespace {

bool is_taken(CUptiResult result) {
  return result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED || result == CUPTI_ERROR_MAX_LIMIT_REACHED;
}

// Those that are loaded, then those that Python's packages bring, and then the toolkits'.
std::vector<std::string> copies_of_cupti() {
  std::vector<std::string> all;
  dl_iterate_phdr(
      [](dl_phdr_info* file, std::size_t /*size*/, void* found) {
        if (starts_with_any(file_name_of(file->dlpi_name), {"libcupti.so", "libcupti-"}))
          static_cast<std::vector<std::string>*>(found)->emplace_back(file->dlpi_name);
        return 0;
      },
      &all);
  const char* const packaged = std::getenv(cupti_variable);
  for (std::string_view rest = packaged ? packaged : ""; !rest.empty();) all.emplace_back(take_line(rest));
  // The loader searches LD_LIBRARY_PATH, and then the toolkit that built this library.
  for (const int major : {CUDA_VERSION / 1000, 13, 12}) all.push_back(joined("libcupti.so.", major));
  for (const char* const folder : {"lib64", "extras/CUPTI/lib64"})
    all.push_back(joined("/usr/local/cuda/", folder, "/libcupti.so"));
  return all;
}

}  // namespace

template <class Function>
Function* cupti_subscription::find(const char* name) const {
  return reinterpret_cast<Function*>(dlsym(library_, name));
}

std::string cupti_subscription::start(CUpti_CallbackFunc callback) {
  std::string why_not =
      "libcupti is not found. Put its folder in LD_LIBRARY_PATH, or run: pip install nvidia-cuda-cupti";
  for (const std::string& path : copies_of_cupti()) {
    library_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library_ || !PREFLIGHT_CUPTI(cuptiSubscribe)) continue;
    const CUptiResult result = subscribe(callback);
    if (result == CUPTI_SUCCESS) return {};
    why_not = failure_text(result);
    if (is_taken(result)) break;
  }
  return why_not;
}

CUptiResult cupti_subscription::subscribe(CUpti_CallbackFunc callback) {
  // CUpti_SubscriberParams as CUPTI 13.3 has it, which is the first to serve several subscribers.
  struct parameters {
    std::size_t bytes = sizeof(parameters);
    const char* name = "preflight-run";
    char* other_name = nullptr;
    std::size_t other_name_bytes = 0;
    std::uint8_t allows_others = 1;
    std::uint8_t padding[7] = {};
  } sharing;
  constexpr std::uint32_t first_to_share = 130300;
  auto* const get_version = PREFLIGHT_CUPTI(cuptiGetVersion);
  auto* const share =
      find<CUptiResult(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, parameters*)>("cuptiSubscribe_v2");
  std::uint32_t version = 0;
  is_shared_ = share && get_version && get_version(&version) == CUPTI_SUCCESS && version >= first_to_share &&
               share(&subscriber_, callback, nullptr, &sharing) == CUPTI_SUCCESS;
  return is_shared_ ? CUPTI_SUCCESS : PREFLIGHT_CUPTI(cuptiSubscribe)(&subscriber_, callback, nullptr);
}

const char* cupti_subscription::function_name(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
  const char* name = nullptr;
  return PREFLIGHT_CUPTI(cuptiGetCallbackName)(domain, id, &name) == CUPTI_SUCCESS ? name : nullptr;
}

std::string cupti_subscription::enable(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
  const CUptiResult result = PREFLIGHT_CUPTI(cuptiEnableCallback)(1, subscriber_, domain, id);
  return result == CUPTI_SUCCESS ? "" : failure_text(result);
}

std::string cupti_subscription::failure_text(CUptiResult result) const {
  const char* name = "an unknown error";
  PREFLIGHT_CUPTI(cuptiGetResultString)(result, &name);
  if (is_taken(result)) {
    return joined("another profiler holds CUPTI, which serves one at a time (", name,
                  "). Run the program without Nsight, compute-sanitizer or a profiler of its own.");
  }
  return joined("CUPTI does not start (", name, "). It needs a driver as new as itself.");
}

}  // namespace preflight::detail::run
