// What the stand-in frameworks load through ctypes: launches on the fake driver, and a caching allocator with
// the names of PyTorch's. It is built as libc10_cuda.so.
#include <cstdlib>
#include <cstring>
#include <memory>

#include "run/fake/cuda_and_cupti.hpp"

// NOLINTBEGIN(readability-identifier-naming): PyTorch's
namespace c10::cuda::CUDACachingAllocator {

struct TraceEntry {
  int action;
  signed char device;
  std::size_t address;
  std::shared_ptr<int> context;
  std::size_t stream;
  std::size_t size;
};

namespace Native {

struct NativeCachingAllocator {
  __attribute__((used)) void attachAllocatorTraceTracker(std::function<void(const TraceEntry&)> added) {
    tracker = std::move(added);
  }

  void trace(int action, std::size_t address, std::size_t size) const {
    // A later release might order the members otherwise.
    const bool is_later = std::getenv("FAKE_LATER_PYTORCH") != nullptr;
    if (tracker) tracker({action, 0, address, nullptr, is_later ? size : 0, is_later ? 64 : size});
  }

  std::function<void(const TraceEntry&)> tracker;
};

NativeCachingAllocator allocator;

}  // namespace Native
}  // namespace c10::cuda::CUDACachingAllocator
// NOLINTEND(readability-identifier-naming)

namespace {

using c10::cuda::CUDACachingAllocator::Native::allocator;

CUresult succeed() { return CUDA_SUCCESS; }

}  // namespace

extern "C" {

// The address of the fake's 4096 B.
CUdeviceptr fake_start() {
  fake::start();
  return fake::memory_of(fake::large);
}

void fake_allocate_segment(CUdeviceptr address) {
  const cuMemAlloc_v2_params asked{&address, 4096};
  fake::call("cuMemAlloc_v2", &asked, succeed);
  allocator.trace(3, address, 4096);
}

void fake_trace(int action, CUdeviceptr address, std::size_t bytes) {
  allocator.trace(action, address, bytes);
}

fake::kernel* fake_load(const char* ptx, const char* symbol, const std::size_t* parameter_bytes, int count) {
  auto* const kernel = new fake::kernel(nullptr, strdup(symbol), {16});
  kernel->parameter_bytes.assign(parameter_bytes, parameter_bytes + count);
  auto* library = reinterpret_cast<CUlibrary>(&kernel->parameter_bytes);
  const cuLibraryLoadData_params load{&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0};
  fake::call("cuLibraryLoadData", &load, succeed);
  auto* handle = reinterpret_cast<CUkernel>(kernel);
  const cuLibraryGetKernel_params get{&handle, library, kernel->symbol};
  fake::call("cuLibraryGetKernel", &get, succeed);
  return kernel;
}

void fake_launch(fake::kernel* kernel, unsigned threads, unsigned shared_bytes, void** arguments, int count) {
  fake::launch_on(nullptr, *kernel, 1, threads, shared_bytes,
                  std::vector<void*>(arguments, arguments + count));
}
}
