// A fake cudart and driver with three different devices, so that the runtime is tested without a GPU.
#pragma once

#include <preflight/check/facts.hpp>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// The environment's FAKE_DRIVER picks a driver other than the latest:
//   12.0        R525, which has no green contexts, typed graph edges or kernel enumeration
//   11.8        one that is too old
//   12.8        cuStreamGetCtx refuses a green context's stream
//   no_pinning  cuMemHostRegister is not supported
//   no_writes   cuStreamWriteValue32 is not supported
namespace fake {

// An A10, an H100, and a GPU newer than any that preflight or the toolkit knows.
enum device { small, large, future, device_count };

struct context {
  int device;
  std::atomic<unsigned long long> id;
  int green_sms = 0;  // 0 unless it is a green context
};

struct kernel;

struct function {
  kernel* owner;
  int device;
  std::atomic<int> shared_opt_in;
  std::atomic<int> large_clusters{0};
};

// Registers `stub` as a kernel for the rest of the program.
struct kernel {
  kernel(const void* its_stub, const char* its_symbol, preflight::detail::kernel_facts its_facts = {16});

  const void* stub;
  const char* symbol;
  preflight::detail::kernel_facts facts;
  std::vector<std::size_t> parameter_bytes = {8};  // for a library
  bool needs_linking = false;
  int lacks_code_for = -1;
  bool never_ends = false;  // stalls its stream
  function functions[device_count];
  std::atomic<int> launches{0};
  std::atomic<int> guarded_launches{0};  // among those
  kernel* original = nullptr;            // of a guarded copy
  kernel* next;
};

inline std::atomic<unsigned long long> stream_count{0};

struct stream {
  context* owner;
  mutable bool stalled = false;
  bool is_capturing = false;
  mutable std::atomic<int> markers{0};  // written to this stream so far
  unsigned long long id = ++stream_count;
  operator cudaStream_t() const { return reinterpret_cast<cudaStream_t>(const_cast<stream*>(this)); }
};

struct launch {
  int device;
  CUlaunchConfig config;
  std::map<int, CUlaunchAttributeValue> attributes;
  std::vector<std::uint64_t> guard_header{};  // of a guarded copy's extra parameter
};

// What a cudaGraphNode_t points to.
struct node {
  CUgraphNodeType type;
  CUDA_KERNEL_NODE_PARAMS_v2 parameters;
  std::map<int, CUlaunchAttributeValue> attributes;
  std::map<const node*, int> edges;  // each dependency, with its edge type
  bool is_enabled = true;
  bool is_destroyed = false;
  CUcontext context = nullptr;
};

inline const node& node_of(cudaGraphNode_t handle) { return *reinterpret_cast<const node*>(handle); }

// The fake ignores the handles of graphs and instances, so any non-null value will do.
inline cudaGraph_t graph() { return reinterpret_cast<cudaGraph_t>(&node_of); }
inline cudaGraphExec_t instance() { return reinterpret_cast<cudaGraphExec_t>(&node_of); }

int loaded_libraries();

// The PTX of each guarded copy that has been loaded.
std::vector<std::string>& guarded_copies();

// The next guarded copy gets these facts in place of its original's, or fails to load with this error.
inline std::optional<preflight::detail::kernel_facts> facts_of_next_copy;
inline CUresult error_of_next_copy = CUDA_SUCCESS;

// While this holds, a call that waits for the whole context does not return, and a load ends the program.
inline std::atomic<bool> has_endless_work{false};

// Runs between the last wait and the load of a guarded copy.
inline void (*before_copy_loads)() = nullptr;

inline std::atomic<int> graphs_made{0};
inline std::atomic<int> context_synchronisations{0};

// A profiler takes away a checkpoint's lock.
inline bool is_profiled = false;
inline bool is_process_locked = false;

// Does what the guard of that number does when it stops `count` accesses of a launch.
void stop_accesses(const launch& guarded, unsigned check, std::uint64_t noted, unsigned count = 1);

// Completes every event that waits behind a stalled stream.
void resume();

// Destroys the user objects that graphs own.
void end_graphs();

context& primary_context(int device);

// Represents the default streams of every context.
stream& default_stream();

// The calling thread's latest launch.
const launch& last_launch();

// The 4096 B from this address are memory of that device, with no peer access.
CUdeviceptr memory_of(int device);

// The size that CUDA gives for that memory.
inline std::atomic<std::size_t> allocated_bytes{4096};

// Another 4096 B, which are mapped but have no access.
CUdeviceptr memory_without_access(int device);

// Frees memory_of(device), and allocates it again.
void reallocate(int device);

// Makes every later launch return `result`.
void fail_launches_with(CUresult result);

// Simulates a kernel fault, after which every context is lost.
void fault(CUresult result);

}  // namespace fake
