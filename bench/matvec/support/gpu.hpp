// The GPU resources that the matrix-vector benchmarks share.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bench {

/// Throws std::runtime_error unless `result` is success.
void check(cudaError_t result, const char* what);

/// Why there is no GPU to run on, or nothing if there is one.
std::optional<std::string> why_no_gpu();

std::string gpu_name();

/// Whether the GPU and this build allow pf::overlap_previous.
bool can_overlap();

/// The stream for all work that is not timed.
cudaStream_t stream();

template <class T>
class device_array {
 public:
  explicit device_array(std::size_t size) : size_(size) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, size * sizeof(T)), "cudaMalloc");
    data_.reset(static_cast<T*>(memory));
  }

  explicit device_array(const std::vector<T>& values) : device_array(values.size()) {
    check(cudaMemcpyAsync(data(), values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice, stream()),
          "upload");
    check(cudaStreamSynchronize(stream()), "upload");
  }

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }

 private:
  struct release {
    void operator()(T* memory) const { cudaFree(memory); }
  };

  std::unique_ptr<T, release> data_;
  std::size_t size_;
};

/// Fills with seeded random values between -1 and 1. T is float, double or __nv_bfloat16.
template <class T>
void fill_random(T* data, std::size_t size, unsigned seed);

/// Fills with NaN, so that an element that is never written cannot pass a check.
template <class T>
void poison(T* data, std::size_t size) {
  check(cudaMemsetAsync(data, 0xff, size * sizeof(T), stream()), "cudaMemsetAsync");
}

}  // namespace bench
