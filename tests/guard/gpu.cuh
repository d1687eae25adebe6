// What the GPU tests of guards share. They run with PREFLIGHT_CHECK=1.
#pragma once

#include <preflight/dry_run.hpp>
#include <support/gpu.hpp>

#include <numeric>

template <class T>
class on_gpu : public device_array<T> {
 public:
  explicit on_gpu(const std::vector<T>& values) : device_array<T>(values.size()), size_(values.size()) {
    set(values);
  }

  void set(const std::vector<T>& values) const {
    REQUIRE_CUDA(cudaMemcpy(static_cast<void*>(this->get()), static_cast<const void*>(values.data()),
                            values.size() * sizeof(T), cudaMemcpyHostToDevice));
    REQUIRE_CUDA(cudaDeviceSynchronize());
  }
  pf::buffer<T> buffer() const { return {this->get(), size_}; }

 private:
  std::size_t size_;
};

using ints = std::vector<int>;

template <class T = int>
std::vector<T> counting(int count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{0});
  return values;
}

inline pf::status after_wait() {
  return thrown_by([] { pf::synchronize(); });
}

// It is reported once, and the context lives.
inline void expect_stopped(pf::errc code, std::initializer_list<std::string> phrases) {
  expect_refusal(after_wait(), code, phrases);
  expect_ok(after_wait());
}

inline auto one_block(int threads) { return pf::options(pf::grid(1), pf::block(threads)); }
