// What is done at each of CUDA's functions.
#pragma once

#include <cupti_callbacks.h>

#include <string_view>

namespace preflight::detail::run {

struct api_call {
  const CUpti_CallbackData& data;
  bool has_per_thread_stream;

  bool is_entering() const { return data.callbackSite == CUPTI_API_ENTER; }
  CUresult result() const {
    return data.functionReturnValue ? *static_cast<const CUresult*>(data.functionReturnValue) : CUDA_SUCCESS;
  }

  template <class Parameters>
  const Parameters& parameters() const {
    return *static_cast<const Parameters*>(data.functionParams);
  }

  // CUDA goes on with what is written here as a call enters, and returns what is written as it leaves.
  template <class Parameters>
  Parameters& changed_parameters() const {
    return const_cast<Parameters&>(parameters<Parameters>());
  }
  void set_result(CUresult result) const { *static_cast<CUresult*>(data.functionReturnValue) = result; }
};

using call_handler = void (*)(const api_call& call);

// For the functions that launch a kernel or a graph, or set a kernel node; else null. `name` has no "_ptsz".
call_handler launch_handler_for(std::string_view name);

// The same for copies and memsets.
call_handler copy_handler_for(std::string name);

// The same for the functions that fill in a tensor map.
call_handler tensor_map_handler_for(std::string_view name);

// For a launch by the runtime whose parameters CUPTI does not give.
void on_opaque_runtime_launch(const api_call& call);

}  // namespace preflight::detail::run
