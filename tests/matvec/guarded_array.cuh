// Device arrays for the matrix-vector tests.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <support/gpu.hpp>
#include <vector>

using numbers = std::vector<double>;

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Random values between -1 and 1 that T holds exactly.
template <class T>
numbers random_values(std::size_t size, std::mt19937& random) {
  numbers values(size);
  for (double& value : values)
    value = static_cast<double>(static_cast<T>(static_cast<double>(random()) / 2147483647.5 - 1));
  return values;
}

// An array with `before` and `after` elements of NaN around it: a stray read spoils the result and a stray
// write is seen. `before` also sets its alignment; with no guards, compute-sanitizer sees every stray
// access.
template <class T>
class guarded_array {
 public:
  explicit guarded_array(const numbers& values, std::size_t before = 0, std::size_t after = 0)
      : size_(values.size()), before_(before), whole_(before + values.size() + after) {
    std::vector<T> padded(whole_, static_cast<T>(not_a_number));
    for (std::size_t i = 0; i < size_; ++i) padded[before + i] = static_cast<T>(values[i]);
    void* memory = nullptr;
    REQUIRE_CUDA(cudaMalloc(&memory, whole_ * sizeof(T)));
    memory_.reset(memory);
    REQUIRE_CUDA(cudaMemcpy(memory, padded.data(), whole_ * sizeof(T), cudaMemcpyHostToDevice));
    REQUIRE_CUDA(cudaStreamSynchronize(nullptr));
  }

  T* data() const { return static_cast<T*>(memory_.get()) + before_; }

  // Waits for the device, and checks the guards.
  numbers read() const {
    REQUIRE_CUDA(cudaDeviceSynchronize());
    std::vector<T> padded(whole_);
    REQUIRE_CUDA(cudaMemcpy(padded.data(), memory_.get(), whole_ * sizeof(T), cudaMemcpyDeviceToHost));
    numbers values;
    std::size_t guards_overwritten = 0;
    for (std::size_t i = 0; i < whole_; ++i) {
      const auto value = static_cast<double>(padded[i]);
      if (i >= before_ && i < before_ + size_) {
        values.push_back(value);
      } else if (!std::isnan(value)) {
        ++guards_overwritten;
      }
    }
    CHECK(guards_overwritten == 0);
    return values;
  }

 private:
  std::size_t size_;
  std::size_t before_;
  std::size_t whole_;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
};

// A float64 result, and how far from it rounding may take each element.
struct expectation {
  numbers values;
  numbers tolerances;

  void check(const numbers& got) const {
    REQUIRE(got.size() == values.size());
    std::size_t matching = 0;
    while (matching < got.size() && std::abs(got[matching] - values[matching]) <= tolerances[matching])
      ++matching;
    CHECK_MESSAGE(matching == got.size(), "y[", matching, "] is ", got[matching], ", not ", values[matching]);
  }
};

// Checks that `action` throws pf::error with this code and these words.
template <class Action>
void check_refused(const Action& action, preflight::errc code, const std::string& words) {
  expect_refusal(thrown_by(action), code, {words});
}

// Captures what `enqueue(stream)` does, which also proves that it neither allocates nor waits.
class captured_graph {
 public:
  template <class Enqueue>
  explicit captured_graph(const Enqueue& enqueue) {
    REQUIRE_CUDA(cudaStreamCreate(&stream_));
    REQUIRE_CUDA(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    enqueue(stream_);
    REQUIRE_CUDA(cudaStreamEndCapture(stream_, &graph_));
    REQUIRE_CUDA(cudaGraphInstantiate(&ready_, graph_, 0));
  }
  captured_graph(const captured_graph&) = delete;
  captured_graph& operator=(const captured_graph&) = delete;
  ~captured_graph() {
    cudaGraphExecDestroy(ready_);
    cudaGraphDestroy(graph_);
    cudaStreamDestroy(stream_);
  }

  std::size_t nodes() const {
    std::size_t count = 0;
    REQUIRE_CUDA(cudaGraphGetNodes(graph_, nullptr, &count));
    return count;
  }

  cudaKernelNodeParams only_kernel() const {
    cudaGraphNode_t node = nullptr;
    std::size_t count = 1;
    REQUIRE_CUDA(cudaGraphGetNodes(graph_, &node, &count));
    cudaKernelNodeParams params{};
    REQUIRE_CUDA(cudaGraphKernelNodeGetParams(node, &params));
    return params;
  }

  void replay() const { REQUIRE_CUDA(cudaGraphLaunch(ready_, stream_)); }

 private:
  cudaStream_t stream_ = nullptr;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t ready_ = nullptr;
};
