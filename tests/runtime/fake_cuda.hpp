// A stand-in for cudart and the driver, with three different devices, so that the runtime is tested with no
// GPU.
#pragma once

#include <preflight/check/facts.hpp>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <atomic>

namespace fake {

// An A10, an H100, and a GPU newer than any that preflight or the toolkit knows.
enum device { small, large, future, device_count };

struct context {
  int device;
  std::atomic<unsigned long long> id;
};

struct kernel;

struct function {
  kernel* owner;
  int device;
  std::atomic<int> shared_opt_in;
};

// Makes `stub` a kernel, for the rest of the program.
struct kernel {
  kernel(const void* its_stub, const char* its_symbol, preflight::detail::kernel_facts its_facts = {16});

  const void* stub;
  const char* symbol;
  preflight::detail::kernel_facts facts;
  int lacks_code_for = -1;
  bool never_ends = false;  // nothing behind it on its stream runs
  function functions[device_count];
  std::atomic<int> launches{0};
  kernel* next;
};

struct stream {
  context* owner;
  mutable bool stalled = false;
  operator cudaStream_t() const { return reinterpret_cast<cudaStream_t>(const_cast<stream*>(this)); }
};

struct launch {
  int device;
  CUlaunchConfig config;
};

context& primary_context(int device);

// On this thread.
const launch& last_launch();

// Every address from here for 4096 B is memory of that device, with no peer access.
CUdeviceptr memory_of(int device);

// What every launch returns from now on.
void fail_launches_with(CUresult result);

}  // namespace fake
