// Device arrays for the matrix-vector tests.
#pragma once

#include <cuda_runtime.h>
#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <preflight/preflight.cuh>
#include <random>
#include <string>
#include <vector>

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Random values between -1 and 1 that T holds exactly.
template <class T>
std::vector<double> random_values(std::size_t size, std::mt19937& random) {
  std::vector<double> values(size);
  for (double& value : values)
    value = static_cast<double>(static_cast<T>(static_cast<double>(random()) / 2147483647.5 - 1));
  return values;
}

/// An array with `before` and `after` elements of NaN around it: a stray read spoils the result and a stray
/// write is seen. `before` also sets its alignment; with no guards, compute-sanitizer sees every stray
/// access.
template <class T>
class guarded_array {
 public:
  explicit guarded_array(const std::vector<double>& values, std::size_t before = 0, std::size_t after = 0)
      : size_(values.size()), before_(before), whole_(before + values.size() + after) {
    std::vector<T> padded(whole_, static_cast<T>(not_a_number));
    for (std::size_t i = 0; i < size_; ++i) padded[before + i] = static_cast<T>(values[i]);
    void* memory = nullptr;
    REQUIRE(cudaMalloc(&memory, whole_ * sizeof(T)) == cudaSuccess);
    memory_.reset(memory);
    REQUIRE(cudaMemcpy(memory, padded.data(), whole_ * sizeof(T), cudaMemcpyHostToDevice) == cudaSuccess);
    REQUIRE(cudaStreamSynchronize(nullptr) == cudaSuccess);
  }

  T* data() const { return static_cast<T*>(memory_.get()) + before_; }

  /// Waits for the device, and checks the guards.
  std::vector<double> read() const {
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    std::vector<T> padded(whole_);
    REQUIRE(cudaMemcpy(padded.data(), memory_.get(), whole_ * sizeof(T), cudaMemcpyDeviceToHost) ==
            cudaSuccess);
    std::vector<double> values;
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

/// A float64 result, and how far from it rounding may take each element.
struct expectation {
  std::vector<double> values;
  std::vector<double> tolerances;

  void check(const std::vector<double>& got) const {
    REQUIRE(got.size() == values.size());
    std::size_t matching = 0;
    while (matching < got.size() && std::abs(got[matching] - values[matching]) <= tolerances[matching])
      ++matching;
    CHECK_MESSAGE(matching == got.size(), "y[", matching, "] is ", got[matching], ", not ", values[matching]);
  }
};

/// Checks that `action` throws pf::error with this code and these words.
template <class Action>
void check_refused(const Action& action, preflight::errc code, const std::string& words) {
  try {
    action();
    FAIL_CHECK("not refused: ", words);
  } catch (const preflight::error& error) {
    const std::string message = error.what();
    CHECK(error.status().code() == code);
    CHECK_MESSAGE(message.find(words) != std::string::npos, message);
  }
}

/// Captures what `queue(stream)` does, which also proves that it neither allocates nor waits.
class captured_graph {
 public:
  template <class Queue>
  explicit captured_graph(const Queue& queue) {
    REQUIRE(cudaStreamCreate(&stream_) == cudaSuccess);
    REQUIRE(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal) == cudaSuccess);
    queue(stream_);
    REQUIRE(cudaStreamEndCapture(stream_, &graph_) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&ready_, graph_, 0) == cudaSuccess);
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
    REQUIRE(cudaGraphGetNodes(graph_, nullptr, &count) == cudaSuccess);
    return count;
  }

  cudaKernelNodeParams only_kernel() const {
    cudaGraphNode_t node = nullptr;
    std::size_t count = 1;
    REQUIRE(cudaGraphGetNodes(graph_, &node, &count) == cudaSuccess);
    cudaKernelNodeParams params{};
    REQUIRE(cudaGraphKernelNodeGetParams(node, &params) == cudaSuccess);
    return params;
  }

  void replay() const { REQUIRE(cudaGraphLaunch(ready_, stream_) == cudaSuccess); }

 private:
  cudaStream_t stream_ = nullptr;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t ready_ = nullptr;
};
