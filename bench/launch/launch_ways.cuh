// The launch methods that are compared. Each takes a number that changes with every call.
#pragma once

#include <preflight/preflight.cuh>

#include <stdexcept>

namespace pf = preflight;

// The kernel returns at once: if the GPU fell behind, the benchmark would measure the queue.
__global__ void scale(const float* in, float* out, int n) {
  extern __shared__ float staged[];
  if (n >= 0) return;
  staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[0];
}

inline constexpr pf::kernel<scale, pf::max_threads<256>, pf::extern_shared<float>> scale_kernel{};

inline void scale_needs(pf::needs& need, pf::buffer<const float> in, pf::buffer<float> out, int n) {
  need.length(in, n);
  need.length(out, n);
  need.shared(256);
  need.threads(n);
  need.aligned(in, 16);
  need.apart(in, out);
  need.that(n >= 0, "n is not negative");
}

inline constexpr pf::kernel<scale, pf::max_threads<256>, pf::extern_shared<float>, pf::contract<scale_needs>>
    scale_with_contract{};

inline void require(cudaError_t code) {
  if (const pf::status outcome = pf::diagnose(code); !outcome.ok()) throw pf::error(outcome);
}

class launch_ways {
 public:
  explicit launch_ways(bool own_stream, int floats = 256) : floats_(floats) {
    require(cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 * 1024));
    require(cudaMalloc(&in_, 1024));
    require(cudaMalloc(&out_, 1024));
    if (own_stream) require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    plan_ = scale_kernel.configure(pf::grid(1), pf::block<256>(), pf::shared<float>(floats_), stream_);
    with_contract_ =
        scale_with_contract.configure(pf::grid(1), pf::block<256>(), pf::shared<float>(floats_), stream_);
    require(cudaGetFuncBySymbol(&function_, reinterpret_cast<const void*>(scale)));
  }
  launch_ways(const launch_ways&) = delete;
  launch_ways& operator=(const launch_ways&) = delete;
  ~launch_ways() {
    if (stream_) cudaStreamDestroy(stream_);
    cudaFree(in_);
    cudaFree(out_);
  }

  void chevrons(int n) const { scale<<<1, 256, floats_ * sizeof(float), stream_>>>(in_, out_, n); }
  void plan(int n) const { plan_(in_, out_, n); }
  void buffers_and_contract(int n) const {
    with_contract_(pf::buffer(in_, length_), pf::buffer(out_, length_), n);
  }

  // The lower bound: a driver launch with no checks, which is not safe across contexts.
  void bare_driver(int n) const {
    const CUlaunchConfig config{1, 1, 1, 256, 1, 1, floats_ * 4U, stream_, nullptr, 0};
    const void* arguments[] = {static_cast<const void*>(&in_), static_cast<const void*>(&out_), &n};
    require(pf::detail::to_runtime(
        pf::detail::the_driver().launch(&config, function_, const_cast<void**>(arguments), nullptr)));
  }

  void chevrons_resized(int n) const {
    scale<<<(threads_for(n) + 255) / 256, 256, floats_for(n) * sizeof(float), stream_>>>(in_, out_, n);
  }
  void configure_resized(int n) const {
    scale_kernel.configure(pf::cover(threads_for(n)), pf::block<256>(), pf::shared<float>(floats_for(n)),
                           stream_)(in_, out_, n);
  }

  void wait() const {
    require(cudaGetLastError());
    pf::synchronize(stream_);
  }

 protected:
  static int threads_for(int n) { return 1 + n * 37 % 2048; }
  int floats_for(int n) const { return floats_ + n % 64; }

  int floats_;
  int length_ = 256;
  float* in_ = nullptr;
  float* out_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaFunction_t function_ = nullptr;
  decltype(scale_kernel)::plan_type plan_;
  decltype(scale_kernel)::plan_type with_contract_;
};

using launch_way = void (launch_ways::*)(int) const;
