// Puts a guarded copy in place of a launch's kernel, and reports what its guards stop.
#pragma once

#include <preflight/watch/watched_launch.hpp>

namespace preflight::detail::run {

// A guard_plan, which is slow to compile.
struct planned_guards;

// What CUDA is to launch in place of the program's kernel, if anything.
struct replacement {
  CUfunction function = nullptr;
  void** arguments = nullptr;  // valid until the thread's next launch
};

// Whether this thread's launches get guards: not under PREFLIGHT_GUARDS=0, nor while it times kernels.
bool wants_guards();

// The launch has a finding already, so what its guards stop is not reported.
void mark_as_reported(planned_guards& guards);

// Empty if CUDA must refuse the program's own launch.
replacement start_guarded_launch(const planned_guards& guards, const watched_launch& launch);

// A node that has a copy shows the program its own kernel.
CUfunction original_of(CUfunction function);
void restore_own_kernel(CUDA_KERNEL_NODE_PARAMS_v2& node);

// A new context is idle, which a later wait may have no way to tell. CUDA is still making the context when it
// tells of it, so the second of these does the work, at the thread's next call.
void note_new_context(CUcontext context);
void prepare_new_context();

// Memory may have been freed.
void forget_live_ranges();
void before_graph_launch();

// It waits for no launch.
void report_stopped_accesses();

}  // namespace preflight::detail::run
