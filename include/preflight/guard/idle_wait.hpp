// Waits until a load is safe. A load waits for all of a context's work, and keeps every thread from launching
// meanwhile, but that work may be waiting for a later launch. So these waits come first, and can give up.
#pragma once

#include <preflight/guard/driver.hpp>
#include <preflight/guard/launch_hold.hpp>
#include <preflight/guard/own_thread.hpp>
#include <preflight/support/format.hpp>
#include <preflight/watch/journal_entry.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

inline constexpr long long full_patience = 2000000000;  // in nanoseconds, as all times here

// For the launches in the journal. It gives up once none has finished for `patience`, and does not wait again
// for the same launches.
PREFLIGHT_LOCAL inline bool wait_for_earlier_launches(unsigned long long context_id, long long patience) {
  static std::atomic<unsigned long long> stuck_at{0};
  journal* const log = find_journal(context_id);
  const long long start = nanoseconds_now();
  long long last_progress = start;
  for (unsigned long long until = 0, waiting_before = 0; log; pause_between_polls(start)) {
    const spin_lock lock(log->locked);
    if (until == 0) until = log->stamp;
    retire_all_completed(the_driver(), *log);
    unsigned long long waiting = 0;  // changes whenever one of them finishes
    for (unsigned i = 0; i < log->stream_count && log->fault_seen_at == 0; ++i) {
      const unsigned long long opened = log->slots[log->streams[i].first].opened;
      if (opened == stuck_at) return false;
      if (opened <= until) waiting += opened;
    }
    if (waiting == 0) break;
    if (std::exchange(waiting_before, waiting) != waiting) last_progress = nanoseconds_now();
    if (nanoseconds_now() - last_progress < patience) continue;
    stuck_at = ~0ULL;
    for (unsigned i = 0; i < log->stream_count; ++i)
      stuck_at = std::min<unsigned long long>(stuck_at, log->slots[log->streams[i].first].opened);
    return false;
  }
  return true;
}

// CUDA cannot list its captures, but each has a graph, and a process's graphs are numbered from 1. Before
// CUDA 13.1 only a graph's drawing shows that number.
PREFLIGHT_LOCAL inline bool may_have_capture() {
  static std::mutex& mutex = *new std::mutex;
  static int own_graphs = 0;
  const std::lock_guard<std::mutex> lock(mutex);
  const guard_driver& calls = the_guard_driver();
  const int file = memfd_create("graph", MFD_CLOEXEC);
  if (file < 0) return true;
  char drawing[128] = {};
  CUgraph graph = nullptr;
  bool is_drawn = false;
  if (calls.create_graph(&graph, 0) == CUDA_SUCCESS) {
    ++own_graphs;
    is_drawn = calls.draw_graph(graph, joined("/proc/self/fd/", file).c_str(), 0) == CUDA_SUCCESS &&
               pread(file, drawing, sizeof(drawing) - 1, 0) > 0;
    calls.destroy_graph(graph);
  }
  close(file);
  return !is_drawn || !std::strstr(drawing, joined("\"graph_", own_graphs, "\"").c_str());
}

// The current context, unless it is green: then its primary context, which holds its code.
PREFLIGHT_LOCAL inline CUcontext context_of_loaded_code() {
  const driver& calls = the_driver();
  CUcontext context = nullptr;
  CUdevice device = 0;
  CUstream stream = nullptr;
  calls.current_context(&context);
  // Only a stream tells, and to ask the legacy one would invalidate a blocking stream's capture.
  if (!calls.green_context_of || the_guard_driver().loaded != CUDA_SUCCESS ||
      calls.context_device(&device) != CUDA_SUCCESS || is_primary_context(calls, context, device) ||
      the_guard_driver().create_stream(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
    return context;
  CUgreenCtx green = nullptr;
  if (calls.green_context_of(stream, &green) == CUDA_SUCCESS && green &&
      calls.retain_primary(&context, device) == CUDA_SUCCESS)
    calls.release_primary(device);
  the_guard_driver().destroy_stream(stream);
  return context;
}

// Waits for all of a context's work, whoever enqueued it, with the first probe of these that it can use. Each
// was measured with driver 580.
// 1. Unloading an empty module, of which some are kept as spares, on a thread that can be left behind.
// 2. cuCtxSynchronize, on such a thread. It invalidates any capture.
// 3. A checkpoint's lock, which has a timeout. It holds up other threads, and waits for the other GPUs too.
class PREFLIGHT_LOCAL idle_waiter {
 public:
  idle_waiter(CUcontext context, unsigned long long id) : context_(context), id_(id) {}

  static std::shared_ptr<idle_waiter> current() {
    static std::mutex& mutex = *new std::mutex;
    static auto& all = *new std::map<CUcontext, std::shared_ptr<idle_waiter>>;
    const capture_mode_scope relaxed;
    CUcontext const context = context_of_loaded_code();
    unsigned long long context_id = 0;
    the_driver().context_id(context, &context_id);
    const std::lock_guard<std::mutex> lock(mutex);
    std::shared_ptr<idle_waiter>& found = all[context];
    if (!found || found->id_ != context_id) found = std::make_shared<idle_waiter>(context, context_id);
    return found;
  }

  // Loads the first spares early, before a program has started its graphs or a kernel that waits.
  void prepare() {
    launch_hold hold;
    hold.begin();
    const std::unique_lock<std::mutex> lock(mutex_, std::try_to_lock);
    if (!lock || latest_probe_ || !spares_.empty() || the_guard_driver().loaded != CUDA_SUCCESS) return;
    const capture_mode_scope relaxed;
    probe(short_patience);
  }

  // The same, for a caller that knows that no work waits for it.
  void prepare_without_probe() {
    const std::lock_guard<std::mutex> lock(mutex_);
    const capture_mode_scope relaxed;
    if (the_guard_driver().loaded == CUDA_SUCCESS) load_spares();
  }

  // Whether loads are safe for as long as `hold` lives. Waits that keep failing get shorter, with pauses
  // between them. The guard driver is loaded.
  bool wait(unsigned long long current_context_id, launch_hold& hold) {
    constexpr int failures_before_pauses = 4;
    constexpr int pause_over_wait = 10;
    const std::lock_guard<std::mutex> lock(mutex_);
    const long long start = nanoseconds_now();
    if (start < next_wait_) return false;
    const bool is_known_to_wait = start < next_full_wait_ || (failures_ > 0 && is_probing());
    const long long patience = is_known_to_wait ? short_patience : full_patience;
    const capture_mode_scope relaxed;
    // The hold comes late, as an earlier launch may be waiting for another thread's.
    const bool have_earlier_ended = wait_for_earlier_launches(current_context_id, patience);
    if (have_earlier_ended) hold.begin();
    if (have_earlier_ended && wait_for_earlier_launches(current_context_id, patience) && probe(patience)) {
      failures_ = 0;
      next_full_wait_ = 0;
      return true;
    }
    const long long end = nanoseconds_now();
    if (end - start < patience) return false;
    if (patience == full_patience) next_full_wait_ = end + pause_over_wait * full_patience;
    if (++failures_ >= failures_before_pauses) next_wait_ = end + pause_over_wait * short_patience;
    return false;
  }

 private:
  static constexpr long long short_patience = 20000000;
  static constexpr std::size_t spare_count = 8;

  enum class probe_state { waiting, idle, unusable };

  static probe_state synchronize(CUcontext context) {
    stream_context scope(nullptr, context);
    if (scope.enter() != CUDA_SUCCESS || may_have_capture()) return probe_state::unusable;
    the_guard_driver().synchronize();
    return probe_state::idle;
  }

  void start_probe() {
    CUmodule const spare = spares_.empty() ? nullptr : spares_.back();
    if (spare) spares_.pop_back();
    latest_probe_ = std::make_shared<std::atomic<probe_state>>(probe_state::waiting);
    start_own_thread([spare, context = context_, given = latest_probe_] {
      // Until a thread_local is destroyed, dlclose leaves its library's code in place.
      thread_local const auto state = given;
      const capture_mode_scope relaxed;
      if (spare) the_guard_driver().unload_module(spare);
      *state = spare ? probe_state::idle : synchronize(context);
    }).detach();
  }

  bool is_probing() const { return latest_probe_ && *latest_probe_ == probe_state::waiting; }

  bool was_probe_unusable() const { return latest_probe_ && *latest_probe_ == probe_state::unusable; }

  bool probe_ends(long long start, long long patience) const {
    while (is_probing()) {
      if (nanoseconds_now() - start >= patience) return false;
      pause_between_polls(start);
    }
    return true;
  }

  bool probe(long long patience) {
    const long long start = nanoseconds_now();
    for (; is_any_thread_enqueuing(); pause_between_polls(start)) {
      if (nanoseconds_now() - start >= patience) return false;
    }
    // One that was left behind tells nothing of the work since.
    if (!probe_ends(start, patience)) return false;
    if (!spares_.empty() || !was_probe_unusable()) start_probe();
    if (!probe_ends(start, patience)) return false;
    if (was_probe_unusable() && !process_becomes_idle(start, patience)) return false;
    load_spares();
    return true;
  }

  // Short locks let other threads go on between them. Under a profiler the lock is not supported.
  static bool process_becomes_idle(long long start, long long patience) {
    // compute-sanitizer would report the refusal as the program's error.
    if (std::getenv("NV_SANITIZER_INJECTION_PORT_BASE")) return false;
    const guard_driver& calls = the_guard_driver();
    for (; calls.lock_process && calls.unlock_process; pause_between_polls(start)) {
      lock_arguments with_timeout{short_patience / 1000000};
      lock_arguments empty;
      const CUresult result = calls.lock_process(getpid(), &with_timeout);
      if (result == CUDA_SUCCESS) return calls.unlock_process(getpid(), &empty) == CUDA_SUCCESS;
      const bool is_locked_already = result == CUDA_ERROR_ILLEGAL_STATE;
      if ((result != CUDA_ERROR_NOT_READY && !is_locked_already) || nanoseconds_now() - start >= patience)
        break;
    }
    return false;
  }

  void load_spares() {
    stream_context scope(nullptr, context_);
    if (scope.enter() != CUDA_SUCCESS) return;
    CUmodule spare = nullptr;
    while (spares_.size() < spare_count &&
           the_guard_driver().load_module(&spare, empty_module) == CUDA_SUCCESS)
      spares_.push_back(spare);
  }

  CUcontext context_;
  unsigned long long id_;
  std::mutex mutex_;
  std::vector<CUmodule> spares_;  // which end with their context
  std::shared_ptr<std::atomic<probe_state>> latest_probe_;
  int failures_ = 0;  // in a row
  long long next_wait_ = 0;
  long long next_full_wait_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
