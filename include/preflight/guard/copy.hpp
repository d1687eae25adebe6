// Loads a guarded copy of a kernel, and decides whether a launch can run it.
#pragma once

#include <preflight/guard/context_memory.hpp>
#include <preflight/guard/idle_wait.hpp>
#include <preflight/guard/rewrite.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// Where an access stands in the user's source.
struct access_place {
  std::string text;    // "solver.cu:12", or else its PTX statement
  std::string file{};  // of the kernel's own line, with -lineinfo
  int line = 0;
};

// The most registers that leave a kernel as many warps on an SM as it had.
inline int registers_with_same_occupancy(const kernel_facts& kernel, const device_facts& device) {
  constexpr int partitions = 4;
  constexpr int granularity = 8;
  const int for_one_lane = device.registers_per_sm / (partitions * warp_size);
  const int warps = std::min(for_one_lane / round_up(std::max(kernel.registers, 1), granularity),
                             device.threads_per_sm / (partitions * warp_size));
  return std::min(for_one_lane / std::max(warps, 1) / granularity * granularity, 255);
}

class PREFLIGHT_LOCAL guarded_copy {
 public:
  std::string why_not;        // it cannot run; finishes "its guarded copy cannot be made: "
  bool is_postponed = false;  // as the GPU was not idle, so another try may succeed
  rewritten_kernel code;      // without its text, once it is loaded
  std::vector<std::vector<access_place>> places;  // of each member of each check
  std::map<int, long long> variable_bytes;        // of those in global and constant memory, by their symbols
  CUfunction function = nullptr;
  context_memory* memory = nullptr;
  mutable std::atomic<bool> is_in_graph{false};  // which may run it at any time from now on

  // The binding's context is current.
  guarded_copy(const kernel_source& source, const provenance_analysis& values, const guard_request& request,
               const binding& bound)
      : is_recursive_(source.is_recursive) {
    std::map<int, std::uint64_t> addresses;
    launch_hold hold;
    if (the_guard_driver().loaded != CUDA_SUCCESS) why_not = "the driver lacks a function that it needs.";
    if (why_not.empty() && wait_until_idle(bound, hold)) find_variables(source, bound, addresses);
    if (why_not.empty()) memory = the_context_memories().of(bound);
    if (why_not.empty() && !memory) why_not = "the GPU cannot write its findings to host memory.";
    if (!why_not.empty()) return;
    // setmaxnreg shares out the registers that a block starts with.
    const int registers = source.sets_register_count
                              ? bound.kernel.registers
                              : registers_with_same_occupancy(bound.kernel, bound.device);
    code = kernel_rewriter(source, values, request, addresses).rewrite(registers);
    load(std::string(source.functions[0].name), bound, hold);
    if (why_not.empty() && source.sets_register_count && facts_.registers != registers)
      why_not = "it needs other registers than its setmaxnreg assumes.";
    code.ptx = std::string();
  }

  guarded_copy(const guarded_copy&) = delete;
  guarded_copy& operator=(const guarded_copy&) = delete;

  // Unloading waits for the GPU, so it is left to the next load, which does too.
  ~guarded_copy() {
    const std::lock_guard<std::mutex> lock(retired().mutex);
    if (library_ && !is_in_graph) retired().libraries.push_back(library_);
  }

  // Null if it can. Else it finishes "its guarded copy cannot be launched: ".
  const char* why_launch_fails(const binding& bound, const launch_shape& shape) const {
    if (shape.threads() > facts_.max_threads) return "it has too many registers for this block.";
    if (static_cast<int>(shape.shared_bytes) > bound.device.shared_per_block - facts_.static_shared)
      return "it has too much shared memory.";
    if (is_recursive_ && !raise_stack_limit()) return "the stack limit cannot be raised for its recursion.";
    if (!shape.cooperative) return nullptr;
    const auto resident_blocks = [&](CUfunction of) {
      int blocks = 0;
      the_driver().active_blocks(&blocks, of, shape.threads(), shape.shared_bytes);
      return blocks;
    };
    const int own = resident_blocks(function);
    const bool fits = own >= resident_blocks(bound.function) ||
                      (shape.cluster.x == 0 &&
                       wide{own} * bound.device.sm_count >= wide{shape.grid.x} * shape.grid.y * shape.grid.z);
    return fits ? nullptr : "its cooperative grid no longer fits.";
  }

  // Its launches may have to raise the stack limit.
  bool is_recursive() const { return is_recursive_; }

  // With the padding that ptxas has added.
  int static_shared_bytes() const { return facts_.static_shared; }

 private:
  struct retired_libraries {
    std::mutex mutex;
    std::vector<CUlibrary> libraries;
  };

  static retired_libraries& retired() {
    static auto* const all = new retired_libraries;
    return *all;
  }

  bool wait_until_idle(const binding& bound, launch_hold& hold) {
    is_postponed = !idle_waiter::current()->wait(bound.context_id, hold);
    if (is_postponed) why_not = "loading it would wait for work on the GPU that may not end.";
    return !is_postponed;
  }

  static void unload_retired() {
    const std::lock_guard<std::mutex> lock(retired().mutex);
    for (CUlibrary const each : std::exchange(retired().libraries, {}))
      the_guard_driver().unload_library(each);
  }

  void find_variables(const kernel_source& source, const binding& bound,
                      std::map<int, std::uint64_t>& addresses) {
    const guard_driver& calls = the_guard_driver();
    CUmodule module = nullptr;
    for (const symbol& each : source.symbols) {
      if (!each.is_in_global_memory()) continue;
      CUdeviceptr address = 0;
      std::size_t bytes = 0;
      if (!module) calls.module_of(&module, bound.function);
      if (each.function != none || !module ||
          calls.variable_in(&address, &bytes, module, each.declared->name.c_str()) != CUDA_SUCCESS) {
        why_not = joined("CUDA does not tell where its variable ", shortened(each.declared->name), " lies.");
        return;
      }
      const auto number = static_cast<int>(&each - source.symbols.data());
      addresses[number] = address;
      variable_bytes[number] = static_cast<long long>(bytes);
    }
  }

  void load(const std::string& name, const binding& bound, launch_hold& hold) {
    const guard_driver& calls = the_guard_driver();
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    log_values_[0] = log_;
    log_values_[1] = reinterpret_cast<void*>(sizeof(log_) - 1);  // NOLINT(performance-no-int-to-ptr)
    CUkernel kernel = nullptr;
    CUresult result =
        calls.load_library(&library_, code.ptx.c_str(), options, log_values_, 2, nullptr, nullptr, 0);
    if (result != CUDA_SUCCESS) library_ = nullptr;
    // That has compiled it, and another thread may have launched past the hold meanwhile.
    if (result == CUDA_SUCCESS && !wait_until_idle(bound, hold)) return;
    if (result == CUDA_SUCCESS) unload_retired();
    if (result == CUDA_SUCCESS) result = calls.kernel_in(&kernel, library_, name.c_str());
    if (result == CUDA_SUCCESS) result = calls.function_of(&function, kernel);
    if (result == CUDA_SUCCESS) result = query_kernel(the_driver(), function, facts_);
    if (result == CUDA_SUCCESS) result = copy_attributes(bound);
    std::string_view log = log_;
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
      why_not = "its PTX is newer than the driver.";
    } else if (result != CUDA_SUCCESS) {
      why_not = joined("the driver refuses it (",
                       log.empty() ? cudaGetErrorName(to_runtime(result)) : take_line(log), ").");
    }
  }

  // Its caller checks each launch against the original's opt-ins.
  CUresult copy_attributes(const binding& bound) const {
    const driver& calls = the_driver();
    for (const CUfunction_attribute each :
         {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
          CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
          CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE}) {
      int original = 0;
      int own = 0;
      if (calls.function_attribute(&original, each, bound.function) != CUDA_SUCCESS ||
          calls.function_attribute(&own, each, function) != CUDA_SUCCESS || own == original)
        continue;
      if (const CUresult result = calls.set_function_attribute(function, each, original)) return result;
    }
    if (bound.device.has_clusters)
      calls.set_function_attribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    return calls.set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        bound.device.shared_per_block - facts_.static_shared);
  }

  // Guards make each frame larger, and no one knows how deep a recursion goes. So a recursion that fitted
  // gets three times the stack.
  bool raise_stack_limit() const {
    constexpr std::size_t for_kernel = 1024;
    std::size_t bytes = 0;
    if (the_driver().context_limit(&bytes, CU_LIMIT_STACK_SIZE) != CUDA_SUCCESS) return false;
    if (bytes == memory->raised_stack_bytes) return true;
    const capture_mode_scope relaxed;
    launch_hold hold;
    if (!idle_waiter::current()->wait(memory->context_id, hold) ||
        the_guard_driver().set_limit(CU_LIMIT_STACK_SIZE, 3 * bytes + for_kernel) != CUDA_SUCCESS ||
        the_driver().context_limit(&bytes, CU_LIMIT_STACK_SIZE) != CUDA_SUCCESS)
      return false;
    memory->raised_stack_bytes = bytes;
    return true;
  }

  bool is_recursive_;
  CUlibrary library_ = nullptr;
  kernel_facts facts_;
  char log_[256] = {};
  void* log_values_[2] = {};
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
