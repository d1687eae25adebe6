// Kernels whose PTX does not say plainly what their source does. It is built with -G too.
#include <cuda/atomic>
#if defined(__NVCC__) && __has_include(<curand_kernel.h>)
#include <curand_kernel.h>
#endif

#include "dry_run/fits.hpp"

// nvcc cannot tell an unnamed namespace here from the one in libcu++.
namespace lowered {

auto on_h100(int blocks, int threads) {
  return pf::options(pf::grid(blocks), pf::block(threads), pf::profile(90));
}

// nvcc reads the array with vector loads, and the last one goes past its end.
template <class T, int Count>
__global__ void add_taps(const T* in, float* out) {
  extern __shared__ unsigned char room[];
  T* const taps = reinterpret_cast<T*>(room);
  if (threadIdx.x < Count) taps[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  float total = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) total += static_cast<float>(taps[i]);
  out[threadIdx.x] = total;
}

template <class T, int Count>
void expect_taps_fit() {
  const auto with = [](int threads, int shared) {
    return pf::dry_run(pf::kernel<add_taps<T, Count>, pf::extern_shared<T>>{},
                       pf::options(on_h100(1, threads), pf::shared<T>(shared)), pf::pretend<T>(Count),
                       pf::pretend<float>(32));
  };
  expect_clean(with(32, Count));
  // One thread writes only the first element, so it is the read that must be refused.
  expect_refusal(with(1, Count - 1).status(), pf::errc::shared_memory, {"would read"});
}

TEST_CASE("a widened load counts only the bytes that are used") {
  expect_taps_fit<float, 7>();
  expect_taps_fit<short, 7>();
  expect_taps_fit<unsigned char, 3>();
  expect_taps_fit<unsigned char, 27>();
}

template <class T>
__global__ void count_each(T* counts) {
  cuda::atomic_ref<T, cuda::thread_scope_device>(counts[threadIdx.x]).fetch_add(1);
}

// libcu++ has had atomic_ref for these since CUDA 12.8.
#if CUDART_VERSION >= 12080
TEST_CASE_TEMPLATE("a narrow atomic counts only its own bytes of the word", T, unsigned char,
                   unsigned short) {
  expect_ok(pf::dry_run(pf::kernel<count_each<T>>{}, on_h100(1, 13), pf::pretend<T>(13)).status());
  CHECK(!pf::dry_run(pf::kernel<count_each<T>>{}, on_h100(1, 13), pf::pretend<T>(12)));
}
#else
TEST_CASE("a narrow atomic counts only its own bytes of the word" * doctest::skip()) {}
#endif

__global__ void shrink(char* out, const char* in, int from, int to, float step) {
  const auto nearest = [=](int place) {
    return min(static_cast<int>(lroundf((place + 0.5F) * step)), from - 1);
  };
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < to * to; i += gridDim.x * blockDim.x) {
    int at = nearest(i / to) * from + nearest(i % to);
    for (int plane = 0; plane < 4; ++plane, at += from * from) out[plane * to * to + i] = in[at];
  }
}

TEST_CASE("a rounded index gives no finding, and no reach that ends before it begins") {
  constexpr long long bytes = 4LL * 270 * 270;
  const pf::dry_report report =
      pf::dry_run(pf::kernel<shrink>{}, on_h100(256, 64), pf::pretend<char>(4LL * 64 * 64),
                  pf::pretend<char>(bytes), 270, 64, 4.0F);
  expect_ok(report.status());
  CHECK((0 <= report.reach(2).begin && report.reach(2).begin <= report.reach(2).end &&
         report.reach(2).end <= bytes));
}

struct filter {
  float taps[4];
};

__global__ void add_filter(float* out, filter given, int count) {
  float total = 0;
  for (int i = 0; i < count; ++i) total += given.taps[i];
  *out = total;
}

__global__ void two_tables(float* out, int first, int second) {
  volatile float small[8];
  volatile float large[32];
  small[first] = 1;
  large[second] = 2;
  *out = small[0] + large[0];
}

TEST_CASE("an array in a struct argument, or a local one, is overrun") {
  const auto filtered = [](int count) {
    return pf::dry_run(pf::kernel<add_filter>{}, on_h100(1, 1), pf::pretend<float>(1), filter{}, count);
  };
  expect_clean(filtered(4));
  CHECK(!filtered(9));
  const auto tabled = [](int first, int second) {
    return pf::dry_run(pf::kernel<two_tables>{}, on_h100(1, 1), pf::pretend<float>(1), first, second);
  };
  expect_clean(tabled(7, 31));
  expect_refusal(tabled(100, 0).status(), pf::errc::local_memory, {"a local array"});
  expect_refusal(tabled(0, -100).status(), pf::errc::local_memory, {"a local array"});
}

#if defined(CURAND_KERNEL_H_)
__global__ void noise(float* out, unsigned long long seed, int shift) {
  curandState state;
  curand_init(seed, threadIdx.x, 0, &state);
  out[threadIdx.x + shift] = curand_uniform(&state);
}

TEST_CASE("the code after a loop that is too costly is checked, for any seed and for each size") {
  const auto with = [](unsigned long long seed, int shift) {
    return pf::dry_run(pf::kernel<noise>{}, on_h100(1, 256), pf::pretend<float>(260), seed, shift);
  };
  for (const unsigned long long seed : {1, 2, 77777}) {
    expect_remark(with(seed, 4), "loop");
    expect_refusal(with(seed, 5).status(), pf::errc::pointer, {"at least 261 float"});
  }
}
#else
TEST_CASE("the code after a loop that is too costly is checked" * doctest::skip()) {}
#endif

}  // namespace lowered
