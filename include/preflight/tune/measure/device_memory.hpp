// Device memory that a measurement owns.
#pragma once

#include <preflight/support/format.hpp>
#include <preflight/tune/measure/measuring_driver.hpp>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline std::string mebibytes(std::size_t bytes) { return joined((bytes + (1 << 19)) >> 20, " MiB"); }

// Tracks the slowdown after cuMemFree: on an H100, all work took 19% longer for 2.5 ms for each GiB freed.
class PREFLIGHT_LOCAL free_slowdown {
 public:
  static void note(std::size_t bytes) {
    constexpr std::size_t bytes_per_nanosecond = 300;
    end() = std::max(end(), clock::now()) + std::chrono::nanoseconds(bytes / bytes_per_nanosecond);
  }
  static void wait_for_end() { std::this_thread::sleep_until(end()); }

 private:
  using clock = std::chrono::steady_clock;

  // When the slowdown ends. The lock that a gpu_session holds guards this too.
  static clock::time_point& end() {
    static clock::time_point only;
    return only;
  }
};

class PREFLIGHT_LOCAL device_memory {
 public:
  device_memory() = default;

  // start() is 0 if the GPU is out of memory.
  explicit device_memory(std::size_t bytes) {
    CUdeviceptr start = 0;
    const CUresult result = the_measuring_driver().allocate(&start, std::max<std::size_t>(bytes, 1));
    if (result != CUDA_ERROR_OUT_OF_MEMORY) require(result);
    start_ = {reinterpret_cast<void*>(start), releaser{bytes}};  // NOLINT(performance-no-int-to-ptr)
  }

  CUdeviceptr start() const { return reinterpret_cast<CUdeviceptr>(start_.get()); }

 private:
  struct releaser {
    std::size_t bytes;

    void operator()(void* start) const {
      the_measuring_driver().release(reinterpret_cast<CUdeviceptr>(start));
      free_slowdown::note(bytes);
    }
  };

  std::unique_ptr<void, releaser> start_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
