// Kernels and data that the GPU tests of measuring and tuning share.
#pragma once

#include <preflight/tune.hpp>
#include <support/gpu.hpp>

#include <string>
#include <vector>

namespace {

// Device memory that starts as `values`.
template <class T>
class filled_array : public device_array<T> {
 public:
  explicit filled_array(const std::vector<T>& values)
      : device_array<T>(values.size()), count_(values.size()) {
    REQUIRE_CUDA(cudaMemcpy(this->get(), values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  pf::buffer<T> all() const { return {this->get(), count_}; }

 private:
  std::size_t count_;
};

constexpr int length = 5000;

// first, first + 1 and so on, starting again after 100.
template <class T = float>
std::vector<T> ramp(int first = 1) {
  std::vector<T> values(length);
  for (int i = 0; i < length; ++i) values[i] = static_cast<T>(static_cast<float>(first + i % 100));
  return values;
}

// Takes the same time on every GPU, so that a test knows which candidate must win.
__device__ void spin(int microseconds) {
  const auto now = [] {
    unsigned long long nanoseconds = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
  };
  for (const unsigned long long start = now(); now() - start < 1000ULL * microseconds;) {
  }
}

__device__ int global_index() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

template <int Microseconds, class T = float>
__global__ void twice(const T* in, T* out, int n) {
  spin(Microseconds);
  if (const int i = global_index(); i < n) out[i] = static_cast<T>(2 * static_cast<float>(in[i]));
}

// Traps on data that was already used, which holds numbers over 100.
template <int Microseconds>
__global__ void add_once(float* data, int n) {
  spin(Microseconds);
  const int i = global_index();
  if (i >= n) return;
  if (data[i] > 100) __trap();
  data[i] += 100;
}

using doubling = pf::tuner<void(const float*, float*, int)>;

const auto cover_n = [](auto, auto, int n) { return pf::options(pf::cover(n), pf::block<128>()); };

inline pf::candidate_result result_of(const pf::tuning& result, const std::string& name) {
  for (const pf::candidate_result& each : result.candidates()) {
    if (each.name == name) return each;
  }
  FAIL("no candidate ", name);
  return {};
}

using pf::detail::contains;

}  // namespace
