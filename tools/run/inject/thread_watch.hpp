// What one thread does as a launch enters CUDA and as it returns.
#pragma once

#include <pthread.h>

#include "run/inject/faults.hpp"
#include "run/inject/judge.hpp"

namespace preflight::detail::run {

// Exit handlers run in reverse, so one that is registered at the first launch runs while CUDA still answers.
inline void look_for_fault_at_exit() {
  static const pid_t own_process = getpid();
  static const int registered = std::atexit([] {
    if (getpid() != own_process || std::exchange(is_watching, true)) return;
    event_poller::of_process().pause();
    look_for_fault();
    is_watching = false;
  });
  static_cast<void>(registered);
}

class thread_watch {
 public:
  // A thread_local object would be destroyed before the program's statics, whose destructors may launch.
  static thread_watch& own() {
    static thread_local thread_watch* watch = nullptr;
    static const pthread_key_t owner = [] {
      pthread_key_t key = {};
      pthread_key_create(&key, [](void*) { delete std::exchange(watch, nullptr); });
      return key;
    }();
    if (!watch) pthread_setspecific(owner, watch = new thread_watch);
    return *watch;
  }

  bool driver_saw_launch = false;  // within the current call of the runtime

  void enter(const launch_call& call) {
    driver_saw_launch = true;
    is_in_journal_ = false;
    kernel_ = nullptr;
    if (!call.handle) return;
    call_ = call;
    // A node has no stream, and runs in its kernel's context or the one that it names.
    std::optional<stream_context> of_node;
    if (CUcontext const own = call.is_node ? the_images().context_of(call.handle, call.context) : nullptr)
      of_node.emplace(nullptr, own).enter();
    stream_context context(call.stream);
    if (!find_kernel(context, nullptr)) return;
    if (of_node) context.calls.current_context(&owner_);
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const bool is_stream_sound =
        !call.stream || context.calls.is_capturing(call.stream, &capture) == CUDA_SUCCESS;
    is_for_graph_ = call.is_node || capture != CU_STREAM_CAPTURE_STATUS_NONE;
    verdict_ = memo_.of(seen());
    is_in_journal_ = is_stream_sound && !is_for_graph_ && kernel_->is_loaded;
    if (is_in_journal_) open_entry(entry_, seen().as_given(), verdict_.configuration);
  }

  void leave(CUresult result) {
    if (!kernel_) {
      if (result == CUDA_SUCCESS && call_.handle) count_one(the_recorder().book().unwatched_launches);
      call_ = {};
      return;
    }
    stream_context context(call_.stream, owner_);
    context.enter();
    if (is_in_journal_) entry_.close(seen().as_given(), result);
    if (result == CUDA_SUCCESS) {
      count_one(kernel_->row->launches[verdict_.reached]);
      if (verdict_.configuration) count_one(verdict_.configuration->launches);
      if (is_for_graph_) remember_captured(seen().as_given());
    } else {
      report_refusal(result);
    }
    kernel_ = nullptr;
    call_ = {};
  }

  // For a launch that the runtime refused by itself. CUDA 12's does so for a block or a grid that no kernel
  // can have.
  void refused_by_runtime(const launch_call& call, const char* symbol, CUresult result) {
    call_ = call;
    call_.handle = symbol ? the_images().handle_named(symbol) : nullptr;
    is_for_graph_ = false;
    stream_context context(nullptr);
    if (find_kernel(context, symbol)) report_refusal(result);
    kernel_ = nullptr;
    call_ = {};
  }

  void enter_graph(cudaStream_t stream) {
    is_in_journal_ = false;
    stream_context context(stream);
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUdevice device = 0;
    if (context.enter() != CUDA_SUCCESS || context.calls.context_device(&device) != CUDA_SUCCESS ||
        (stream && context.calls.is_capturing(stream, &capture) != CUDA_SUCCESS))
      return;
    const bool has_picked_kernel =
        only_patterns().empty() || __atomic_load_n(&the_captured().count, __ATOMIC_RELAXED) > 0;
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE || !has_picked_kernel) return;
    std::strcpy(graph_.name, graph_name);  // NOLINT(bugprone-unsafe-functions)
    graph_.context_id = context.id();
    graph_.device.ordinal = device;
    owner_ = context.owner();
    call_.stream = stream;
    site_ = sites_.site_here(&graph_);
    is_in_journal_ = true;
    look_for_fault_at_exit();
    open_entry(entry_, graph_launch(), nullptr);
  }

  void leave_graph(CUresult result) {
    if (result == CUDA_SUCCESS) count_one(the_recorder().book().graph_launches);
    if (!is_in_journal_) return;
    stream_context context(call_.stream, owner_);
    context.enter();
    entry_.close(graph_launch(), result);
  }

 private:
  seen_launch seen() { return {*kernel_, call_, arguments_, site_, is_for_graph_}; }

  watched_launch graph_launch() {
    static kernel_state no_kernel{nullptr, nullptr};
    static const description no_parameters;
    static const launch_shape no_shape;
    return {the_driver(),
            no_kernel,
            graph_,
            no_parameters,
            no_shape,
            call_.stream,
            call_site{site_placeholder, site_},
            nullptr,
            false};
  }

  // False if the launch is not to be watched.
  bool find_kernel(stream_context& context, const char* symbol) {
    const CUresult entered = context.enter();
    if (context.calls.loaded != CUDA_SUCCESS || cause_of_fault(to_runtime(entered))) return false;
    owner_ = context.owner();
    std::shared_ptr<watched_kernel> kernel = the_kernels().find(call_.handle, context.id());
    if (kernel && kernel->is_left_out) return false;
    site_ = sites_.site_here(call_.handle);
    if (!kernel) {
      look_for_fault_at_exit();
      kernel = kernel_loader::load(call_.handle, symbol, context.id(), site_);
      if (entered == CUDA_SUCCESS && call_.handle && (kernel->is_loaded || kernel->is_left_out))
        the_kernels().add(call_.handle, kernel);
    }
    if (!kernel->row) return false;
    kernel_ = std::move(kernel);
    arguments_.take(*kernel_, call_);
    return true;
  }

  void report_refusal(CUresult result) {
    if (cause_of_fault(to_runtime(result))) return;
    count_one(kernel_->row->launches[refused]);
    const seen_launch launch = seen();
    limit_check(launch).report_refusal(result);
  }

  site_finder sites_;
  verdict_memo memo_;
  journal_entry entry_;
  binding graph_;

  // Of the launch that is inside CUDA.
  launch_call call_;
  std::shared_ptr<watched_kernel> kernel_;
  launch_arguments arguments_;
  CUcontext owner_ = nullptr;
  int site_ = 0;
  bool is_for_graph_ = false;
  bool is_in_journal_ = false;
  verdict verdict_;
};

}  // namespace preflight::detail::run
