#include "run/inject/guards.hpp"

#include <preflight/guard/exit.hpp>
#include <preflight/watch/modes.hpp>

#include "run/inject/journals.hpp"
#include "run/inject/planned_guards.hpp"

namespace preflight::detail::run {
namespace {

thread_local bool is_measuring = false;
thread_local CUcontext new_context = nullptr;
std::atomic<bool> has_stale_ranges{false};
std::atomic<int> reporting_threads{0};

struct PREFLIGHT_LOCAL node_driver : driver_table {
  PREFLIGHT_DRIVER_FUNCTION(add, "cuGraphAddKernelNode", CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                            const CUDA_KERNEL_NODE_PARAMS_v2*);
  PREFLIGHT_DRIVER_FUNCTION(get, "cuGraphKernelNodeGetParams", CUgraphNode, CUDA_KERNEL_NODE_PARAMS_v2*);
};

struct copies_in_graphs {
  std::mutex mutex;
  std::map<CUfunction, CUfunction> originals;
};

copies_in_graphs& in_graphs = *new copies_in_graphs;

void drop_stale_ranges() {
  static std::mutex& mutex = *new std::mutex;
  const std::lock_guard<std::mutex> lock(mutex);
  if (!has_stale_ranges.exchange(false)) return;
  for (guard::context_memory* each = guard::the_context_memories().first(); each; each = each->next)
    guard::lookup_server::drop_stale_ranges(*each);
}

// A copy has opted in to all that it can have.
bool lacks_opt_in(const watched_launch& launch) {
  const auto attribute = [&](CUfunction_attribute name) {
    int value = 0;
    launch.calls.function_attribute(&value, name, launch.bound.function);
    return value;
  };
  const auto shared_bytes = static_cast<int>(launch.shape.shared_bytes);
  return (shared_bytes + launch.bound.kernel.static_shared > launch.bound.device.shared_without_opt_in &&
          shared_bytes > attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)) ||
         (launch.shape.cluster_blocks() > portable_cluster_size &&
          attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) == 0);
}

void report_at_exit() {
  if (std::exchange(is_in_own_code, true)) return;
  guard::wait_for_last_launches();
  report_stopped_accesses();
  is_in_own_code = false;
}

finding_row* report(const guard::guard_fault& fault) {
  const auto* const symbol = static_cast<const std::string*>(fault.note.get());
  return the_recorder().report({finding_kind::guard,
                                fault.words.code,
                                symbol ? *symbol : "",
                                fault.launch.line,
                                fault.words.sentence + " A guard stopped that access.",
                                symbol ? launch_text(fault.launch, fault.device) : "",
                                {fault.words.place.file, fault.words.place.line}});
}

}  // namespace

bool wants_guards() { return the_modes().guards && !is_measuring; }

void mark_as_reported(planned_guards& guards) { guards.plan.is_reported = true; }

replacement start_guarded_launch(const planned_guards& guards, const watched_launch& launch) {
  if (lacks_opt_in(launch)) return {};
  const guard::guarded_copy& copy = *guards.plan.copy;
  guard::prepare_for<report_at_exit>(copy, launch.is_for_graph);
  if (copy.code.looks_up) drop_stale_ranges();
  if (launch.is_for_graph) {
    const std::lock_guard<std::mutex> lock(in_graphs.mutex);
    in_graphs.originals[copy.function] = launch.bound.function;
  }
  return {copy.function, guard::the_guarded_launches().issue(guards.plan, launch, guards.symbol)};
}

CUfunction original_of(CUfunction function) {
  const std::lock_guard<std::mutex> lock(in_graphs.mutex);
  const auto known = in_graphs.originals.find(function);
  return known != in_graphs.originals.end() ? known->second : function;
}

// Only a node tells the CUkernel of a function.
void restore_own_kernel(CUDA_KERNEL_NODE_PARAMS_v2& node) {
  if (original_of(node.func) == node.func) return;
  static const node_driver nodes;
  node.func = original_of(node.func);
  node.kern = nullptr;
  CUgraph scratch = nullptr;
  CUgraphNode added = nullptr;
  CUDA_KERNEL_NODE_PARAMS_v2 shown = {};
  if (nodes.loaded != CUDA_SUCCESS || guard::the_guard_driver().create_graph(&scratch, 0) != CUDA_SUCCESS)
    return;
  if (nodes.add(&added, scratch, nullptr, 0, &node) == CUDA_SUCCESS &&
      nodes.get(added, &shown) == CUDA_SUCCESS)
    node.kern = shown.kern;
  guard::the_guard_driver().destroy_graph(scratch);
}

void note_new_context(CUcontext context) { new_context = context; }

void prepare_new_context() {
  CUcontext const context = std::exchange(new_context, nullptr);
  if (!context || !the_modes().guards) return;
  const capture_mode_scope relaxed;
  stream_context scope(nullptr, context);
  if (scope.enter() == CUDA_SUCCESS && guard::context_of_loaded_code() == context)
    guard::idle_waiter::current()->prepare_without_probe();
}

void forget_live_ranges() { has_stale_ranges = true; }
void before_graph_launch() { drop_stale_ranges(); }

// A thread that has waited for a launch may abort next, so it also waits for another thread's report.
void report_stopped_accesses() {
  if (!guard::guarded_launches::has_news() && reporting_threads == 0) return;
  static std::mutex& mutex = *new std::mutex;
  static finding_row* rows[guard::slot_count];  // of each slot's latest fault
  ++reporting_threads;
  const std::lock_guard<std::mutex> lock(mutex);
  for (const guard::guard_fault& each : guard::the_guarded_launches().collect()) {
    finding_row*& row = rows[each.ticket % guard::slot_count];
    if (each.is_new) row = report(each);
    if (row) row->stopped_accesses += each.bad_accesses;
  }
  --reporting_threads;
}

// For pf::measure and the tuner.
extern "C" __attribute__((visibility("default"))) void preflight_run_set_measuring(bool is_timing) {
  is_measuring = is_timing;
}

}  // namespace preflight::detail::run
