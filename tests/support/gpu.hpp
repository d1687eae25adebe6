// Owners of device memory and streams, for the GPU tests.
#pragma once

#include <preflight/preflight.cuh>
#include <support/expect.hpp>

#include <vector>

#define REQUIRE_CUDA(call) REQUIRE(static_cast<int>(call) == 0)

// Starts as zeros.
template <class T>
class device_array {
 public:
  explicit device_array(std::size_t count = 1) : count_(count) {
    REQUIRE_CUDA(cudaMalloc(reinterpret_cast<void**>(&data_), count * sizeof(T)));
    REQUIRE_CUDA(cudaMemset(untyped(), 0, count * sizeof(T)));
    REQUIRE_CUDA(cudaDeviceSynchronize());
  }
  device_array(const device_array&) = delete;
  device_array& operator=(const device_array&) = delete;
  ~device_array() { cudaFree(untyped()); }

  T* get() const { return data_; }

  // Waits for the whole device first.
  std::vector<T> read() const {
    std::vector<T> values(count_);
    REQUIRE_CUDA(cudaDeviceSynchronize());
    REQUIRE_CUDA(
        cudaMemcpy(static_cast<void*>(values.data()), untyped(), count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }
  T first() const { return read()[0]; }

 private:
  void* untyped() const { return static_cast<void*>(data_); }

  T* data_ = nullptr;
  std::size_t count_;
};

class owned_stream {
 public:
  owned_stream() { REQUIRE_CUDA(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  owned_stream(const owned_stream&) = delete;
  owned_stream& operator=(const owned_stream&) = delete;
  ~owned_stream() { cudaStreamDestroy(stream_); }
  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

class owned_graph {
 public:
  owned_graph() { REQUIRE_CUDA(cudaGraphCreate(&graph, 0)); }
  // What `work` puts on the stream.
  template <class Work>
  owned_graph(cudaStream_t stream, const Work& work) {
    REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph));
  }
  owned_graph(const owned_graph&) = delete;
  owned_graph& operator=(const owned_graph&) = delete;
  ~owned_graph() {
    if (instance) cudaGraphExecDestroy(instance);
    cudaGraphDestroy(graph);
  }

  std::size_t node_count() const {
    std::size_t count = 0;
    REQUIRE_CUDA(cudaGraphGetNodes(graph, nullptr, &count));
    return count;
  }

  void run() {
    if (!instance) REQUIRE_CUDA(cudaGraphInstantiate(&instance, graph, 0));
    REQUIRE_CUDA(cudaGraphLaunch(instance, nullptr));
  }

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
};

inline int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  REQUIRE_CUDA(cudaDeviceGetAttribute(&value, attribute, 0));
  return value;
}

inline int shared_limit() { return device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }

inline int device_sm() {
  return 10 * device_attribute(cudaDevAttrComputeCapabilityMajor) +
         device_attribute(cudaDevAttrComputeCapabilityMinor);
}
