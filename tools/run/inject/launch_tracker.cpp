#include "run/inject/launch_tracker.hpp"

#include <preflight/driver/launch_config.hpp>
#include <preflight/guard/launch_hold.hpp>
#include <preflight/watch/captured.hpp>

#include <pthread.h>

#include <unordered_map>

#include "run/inject/call_stacks.hpp"
#include "run/inject/checks.hpp"
#include "run/inject/images.hpp"
#include "run/inject/journals.hpp"
#include "run/inject/pools.hpp"
#include "run/inject/python/interpreter.hpp"

namespace preflight::detail::run {
namespace {

class kernel_cache {
 public:
  std::shared_ptr<watched_kernel> find(const void* handle, counter context_id) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto known = by_handle_.find(handle);
    if (known == by_handle_.end()) return nullptr;
    for (const std::shared_ptr<watched_kernel>& kernel : known->second) {
      if (kernel->bound.context_id == context_id) return kernel;
    }
    return nullptr;
  }

  void add(const void* handle, const std::shared_ptr<watched_kernel>& kernel) {
    const std::lock_guard<std::mutex> lock(mutex_);
    auto& in_contexts = by_handle_[handle];
    constexpr std::size_t max_contexts = 64;  // more than that are left from resets
    if (in_contexts.size() == max_contexts) in_contexts.erase(in_contexts.begin());
    in_contexts.push_back(kernel);
  }

  void forget(const std::vector<const void*>& handles) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const void* const handle : handles) by_handle_.erase(handle);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, std::vector<std::shared_ptr<watched_kernel>>> by_handle_;
};

kernel_cache& kernels = *new kernel_cache;

std::atomic<counter> memory_epoch{0};  // a part of each result's key

// A thread's latest results, so that a repeated launch costs no query and no dry run.
class result_cache {
 public:
  check_result check(const intercepted_launch& launch) {
    const counter epoch = memory_epoch.load(std::memory_order_relaxed);
    const counter key = key_of(launch, epoch);
    if (const entry& known = entries_[key % size]; known.key == key) {
      for (finding_row* const each : known.found.findings) {
        if (each) count_one(each->count);
      }
      return known.found;
    }
    const check_result found = check_launch(launch);
    // The key does not say which arguments are missing.
    if (!found.is_reusable || !launch.arguments.missing().empty()) return found;
    const counter new_key = key_of(launch, epoch);  // the dry run may have read more arguments
    entries_[new_key % size] = {new_key, found};
    return found;
  }

 private:
  static constexpr counter size = 1024;

  static counter key_of(const intercepted_launch& launch, counter epoch) {
    counter key = launch.kernel.serial;
    const auto mix = [&](counter word) {
      const auto product = __uint128_t{key ^ 0x243F6A8885A308D3ULL} * 0x9E3779B97F4A7C15ULL;
      key = (static_cast<counter>(product >> 64) ^ static_cast<counter>(product)) + word;
    };
    const counter read = launch.kernel.arguments_read.load(std::memory_order_relaxed);
    const description& d = launch.arguments.described();
    for (const counter word :
         {epoch, read, static_cast<counter>(launch.site), static_cast<counter>(d.parameter_count),
          counter{launch.is_for_graph} + launch.call.is_node + counter{launch.call.may_change_cluster} * 4 +
              counter{wants_guards()} * 8})
      mix(word);
    for (const unsigned length : sizes_of(launch.call.shape)) mix(length);
    if (!launch.python.empty()) mix(std::hash<std::string_view>()(launch.python));
    const bool needs_blocks = launch.kernel.code.analysed && has_pools();
    for (int i = 0; i < d.parameter_count; ++i) {
      const parameter& p = d.parameters[i];
      if ((read >> (i % 64) & 1) == 0 && p.kind != value_kind::pointer) continue;
      mix(i);
      for (unsigned at = 0; at < p.bytes; at += sizeof(counter)) {
        counter word = 0;
        std::memcpy(&word, static_cast<const char*>(launch.arguments.addresses()[i]) + at,
                    std::min<std::size_t>(sizeof(word), p.bytes - at));
        mix(word);
        if (!needs_blocks || word >> 32 == 0) continue;
        const address_range block = find_in_pools(word).block;
        mix(block.begin);
        mix(block.end);
      }
    }
    mix(0);
    return key;
  }

  struct entry {
    counter key = 0;
    check_result found;
  };
  entry entries_[size];
};

class launch_tracker {
 public:
  // A thread_local object would be destroyed before the program's statics, whose destructors may launch.
  static launch_tracker& own() {
    static thread_local launch_tracker* tracker = nullptr;
    static const pthread_key_t owner = [] {
      pthread_key_t key = {};
      pthread_key_create(&key, [](void*) { delete std::exchange(tracker, nullptr); });
      return key;
    }();
    if (!tracker) pthread_setspecific(owner, tracker = new launch_tracker);
    return *tracker;
  }

  bool driver_saw_launch = false;
  std::string python_call_text;
  std::string python_kernel_text;

  replacement enter(const launch_call& call) {
    driver_saw_launch = true;
    is_in_journal_ = false;
    kernel_ = nullptr;
    if (!call.handle) return {};
    call_ = call;
    // A node has no stream, and runs in its kernel's context or the one that it names.
    std::optional<stream_context> of_node;
    if (CUcontext const own = call.is_node ? context_of(call.handle, call.context) : nullptr)
      of_node.emplace(nullptr, own).enter();
    stream_context context(call.stream);
    if (!find_kernel(context, nullptr)) return {};
    if (of_node) context.calls.current_context(&owner_);
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const bool is_stream_valid =
        !call.stream || context.calls.is_capturing(call.stream, &capture) == CUDA_SUCCESS;
    is_for_graph_ = call.is_node || capture != CU_STREAM_CAPTURE_STATUS_NONE;
    checked_ = results_.check(current());
    is_in_journal_ = is_stream_valid && !is_for_graph_ && kernel_->is_loaded;
    const watched_launch launch = current().as_given();
    const replacement copy = checked_.guards && is_stream_valid && arguments_.excess().empty()
                                 ? start_guarded_launch(*checked_.guards, launch)
                                 : replacement{};
    is_guarded_ = copy.function != nullptr;
    if (is_in_journal_) open_entry(entry_, launch, checked_.configuration);
    return copy;
  }

  CUresult leave(CUresult result) {
    if (!kernel_) {
      if (result == CUDA_SUCCESS && call_.handle) count_one(the_recorder().records().unwatched_launches);
      forget_unwritten_parts();
      call_ = {};
      return result;
    }
    stream_context context(call_.stream, owner_);
    context.enter();
    if (is_guarded_ && result != CUDA_SUCCESS) result = launch_own_kernel(result);
    if (is_in_journal_) entry_.close(current().as_given(), result);
    if (result == CUDA_SUCCESS) {
      count_one(kernel_->row->launches[checked_.coverage]);
      if (is_guarded_ || kernel_->code.is_guarded_copy) count_one(kernel_->row->guarded_launches);
      if (checked_.configuration) count_one(checked_.configuration->launches);
      if (is_for_graph_) record_captured(current().as_given());
      const launch_memory* const memory = checked_.memory.get();
      if (has_unwritten_parts.load(std::memory_order_relaxed) || (memory && !memory->unwritten.empty()))
        follow_launch(memory, kernel_->symbol, arguments_.described(), arguments_.addresses());
    } else {
      report_refusal(current(), result);
    }
    kernel_ = nullptr;
    call_ = {};
    return result;
  }

  void refused_by_runtime(const launch_call& call, const char* symbol, CUresult result) {
    call_ = call;
    call_.handle = symbol ? handle_named(symbol) : nullptr;
    is_for_graph_ = false;
    stream_context context(nullptr);
    if (find_kernel(context, symbol)) report_refusal(current(), result);
    kernel_ = nullptr;
    call_ = {};
  }

  void enter_graph(cudaStream_t stream) {
    is_in_journal_ = false;
    before_graph_launch();
    stream_context context(stream);
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUdevice device = 0;
    if (context.enter() != CUDA_SUCCESS || context.calls.context_device(&device) != CUDA_SUCCESS ||
        (stream && context.calls.is_capturing(stream, &capture) != CUDA_SUCCESS))
      return;
    const bool has_selected_kernel =
        only_patterns().empty() || __atomic_load_n(&the_captured().count, __ATOMIC_RELAXED) > 0;
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE || !has_selected_kernel) return;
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
    if (result == CUDA_SUCCESS) count_one(the_recorder().records().graph_launches);
    forget_unwritten_parts(true);
    if (!is_in_journal_) return;
    stream_context context(call_.stream, owner_);
    context.enter();
    entry_.close(graph_launch(), result);
  }

  // Call after the checks, which may load a copy themselves.
  void count_if_unjournaled() const {
    if (!is_in_journal_ || !entry_.owner()) guard::unjournaled_call::begin();
  }

 private:
  intercepted_launch current() {
    return {*kernel_, call_, arguments_, site_, is_for_graph_, python_call_text};
  }

  // After CUDA has refused a copy, as when its stack finds no memory. A capture does not survive that.
  CUresult launch_own_kernel(CUresult refusal) {
    if (is_for_graph_ || cause_of_fault(to_runtime(refusal))) return refusal;
    const launch_config plain(call_.shape, nullptr, nullptr);
    CUlaunchConfig config = call_.config ? *call_.config : *plain.get();
    config.hStream = call_.stream;
    is_guarded_ = false;
    checked_.coverage = not_checked;
    const CUresult result =
        the_driver().launch(&config, kernel_->bound.function, call_.arguments, call_.extra);
    const std::lock_guard<std::mutex> lock(kernel_->mutex);
    if (text_ref& gap = kernel_->row->first_gaps[not_checked]; gap.empty() && result == CUDA_SUCCESS)
      gap = the_recorder().intern(
          joined("CUDA refuses its guarded copy (", cudaGetErrorName(to_runtime(refusal)), ")."));
    return result;
  }

  watched_launch graph_launch() {
    static kernel_state no_kernel{nullptr, nullptr};
    static const description no_parameters;
    static const launch_shape no_shape;
    const call_site place{site_placeholder, site_};
    return {the_driver(), no_kernel, graph_, no_parameters, no_shape, call_.stream, place, nullptr, false};
  }

  // False if the launch is not to be watched.
  bool find_kernel(stream_context& context, const char* symbol) {
    const CUresult entered = context.enter();
    if (context.calls.loaded != CUDA_SUCCESS || cause_of_fault(to_runtime(entered))) return false;
    owner_ = context.owner();
    std::shared_ptr<watched_kernel> kernel = kernels.find(call_.handle, context.id());
    if (kernel && kernel->is_left_out) return false;
    std::optional<std::size_t> listed;
    site_ = 0;
    if (std::string_view text = python_call_text; !text.empty()) {
      const python_call from_python(text);
      if (from_python.paired == pairing::listed) listed = from_python.value_count;
      site_ = python_site(from_python.file, from_python.line);
    }
    if (site_ == 0) site_ = sites_.site_here(call_.handle);
    if (!kernel) {
      look_for_fault_at_exit();
      kernel = load_kernel(call_.handle, symbol, context.id(), python_call_text, python_kernel_text);
      if (entered == CUDA_SUCCESS && call_.handle && (kernel->is_loaded || kernel->is_left_out))
        kernels.add(call_.handle, kernel);
    }
    if (!kernel->row) return false;
    kernel_ = std::move(kernel);
    arguments_.take(*kernel_, call_, listed);
    return true;
  }

  call_stack_cache sites_;
  result_cache results_;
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
  bool is_guarded_ = false;
  check_result checked_;
};

}  // namespace

replacement enter_launch(const launch_call& call) {
  launch_tracker& tracker = launch_tracker::own();
  const replacement copy = tracker.enter(call);
  tracker.count_if_unjournaled();
  return copy;
}

void enter_graph_launch(cudaStream_t stream) {
  launch_tracker& tracker = launch_tracker::own();
  tracker.enter_graph(stream);
  tracker.count_if_unjournaled();
}

CUresult leave_launch(CUresult result) { return launch_tracker::own().leave(result); }
void leave_graph_launch(CUresult result) { launch_tracker::own().leave_graph(result); }
bool& driver_saw_launch() { return launch_tracker::own().driver_saw_launch; }

void set_python_call(std::string_view call, std::string_view kernel) {
  launch_tracker::own().python_call_text = call;
  launch_tracker::own().python_kernel_text = kernel;
}

void report_runtime_refusal(const launch_call& call, const char* symbol, CUresult result) {
  launch_tracker::own().refused_by_runtime(call, symbol, result);
}

void forget_check_results() { ++memory_epoch; }
void forget_kernels(const std::vector<const void*>& handles) { kernels.forget(handles); }

}  // namespace preflight::detail::run
