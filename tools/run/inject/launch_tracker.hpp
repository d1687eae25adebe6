// What a thread does as a launch enters CUDA and as it returns. A repeated launch finds its kernel, its call
// site and its result in caches, and runs no code of another source file.
#pragma once

#include <string_view>
#include <vector>

#include "run/inject/guards.hpp"
#include "run/inject/launch_call.hpp"

namespace preflight::detail::run {

replacement enter_launch(const launch_call& call);

// Returns the result that the program is to get.
CUresult leave_launch(CUresult result);

void enter_graph_launch(cudaStream_t stream);
void leave_graph_launch(CUresult result);

// The texts of a python_call and a python_kernel, for this thread's launches from now on. Both may be empty.
void set_python_call(std::string_view call, std::string_view kernel);

// Whether a launch has reached the driver within this thread's current call of the runtime.
bool& driver_saw_launch();

// For a launch that the runtime refused by itself. CUDA 12's does so for a block or a grid that no kernel can
// have.
void report_runtime_refusal(const launch_call& call, const char* symbol, CUresult result);

// After each call that maps, frees or shares memory.
void forget_check_results();

// CUDA gives an unloaded kernel's handle to the next one.
void forget_kernels(const std::vector<const void*>& handles);

}  // namespace preflight::detail::run
