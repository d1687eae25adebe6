// Tests the per-device logic, on fake devices with different limits.
#include <preflight/preflight.cuh>
#include <runtime/fake_cuda.hpp>
#include <support/expect.hpp>

#include <atomic>
#include <cstddef>
#include <thread>
#include <vector>

namespace {

// Each test gets its own kernel, with nothing cached. The body keeps the linker from folding them.
template <int Number>
void stub(int* out) {
  *out = Number;
}

template <int Number>
fake::kernel compiled{reinterpret_cast<const void*>(stub<Number>), "_ZN2ns4scanILi8EEEvPi"};

template <int Number, class... Options>
auto with_bytes(int bytes, const Options&... options) {
  static_cast<void>(compiled<Number>);
  return pf::kernel<stub<Number>, pf::extern_shared<std::byte>>{}.configure(
      pf::grid(1), pf::block(32), pf::shared<std::byte>(bytes), options...);
}

TEST_CASE("a plan is checked again on another device") {
  cudaSetDevice(fake::large);
  const auto plan = with_bytes<1>(200000);
  plan(nullptr);
  cudaSetDevice(fake::small);
  expect_refusal(plan.try_launch(nullptr), pf::errc::shared_memory,
                 {" at devices_test.cpp", "101376", "device 0 (NVIDIA A10, sm_86)"});
  cudaSetDevice(fake::large);
  plan(nullptr);
  CHECK(compiled<1>.launches == 2);
}

TEST_CASE("the opt-in is per device, and is raised only when needed") {
  cudaSetDevice(fake::small);
  with_bytes<2>(49152)(nullptr);
  CHECK(compiled<2>.functions[fake::small].shared_opt_in == 49152);
  const auto plan = with_bytes<2>(49153);
  plan(nullptr);
  CHECK(compiled<2>.functions[fake::small].shared_opt_in == 101376);
  CHECK(compiled<2>.functions[fake::large].shared_opt_in == 49152);
  cudaSetDevice(fake::large);
  plan(nullptr);
  CHECK(compiled<2>.functions[fake::large].shared_opt_in == 232448);
}

TEST_CASE("a launch uses its stream's device, and leaves the current device unchanged") {
  const fake::stream stream{&fake::primary_context(fake::large)};
  cudaSetDevice(fake::small);
  with_bytes<3>(200000, stream)(nullptr);
  CHECK(fake::last_launch().device == fake::large);
  int current = -1;
  cudaGetDevice(&current);
  CHECK(current == fake::small);
}

TEST_CASE("a plan keeps its device-dependent sizes on another device") {
  static_cast<void>(compiled<4>);
  cudaSetDevice(fake::large);
  const auto plain = pf::kernel<stub<4>>{}.configure(pf::fill_device(), pf::auto_block());
  const auto together = pf::kernel<stub<4>, pf::cooperative>{}.configure(pf::fill_device(), pf::block(256));
  const auto clustered = pf::kernel<stub<4>>{}.configure(pf::grid(2), pf::block(32), pf::overlap_previous());
  CHECK(plain.grid().x == 2 * 132);
  cudaSetDevice(fake::small);
  plain(nullptr);
  CHECK(fake::last_launch().config.gridDimX == 2 * 132);
  CHECK(plain.occupancy().blocks_per_sm == 2);
  expect_refusal(together.try_launch(nullptr), pf::errc::cooperative, {"1056", "432"});
  expect_refusal(clustered.try_launch(nullptr), pf::errc::unsupported, {"compute_86"});
  CHECK(pf::kernel<stub<4>>{}.configure(pf::fill_device(), pf::auto_block()).block().x == 768);
}

TEST_CASE("a GPU newer than the library works from the limits that it reports") {
  cudaSetDevice(fake::future);
  const auto plan = with_bytes<5>(500000);
  plan(nullptr);
  CHECK(plan.occupancy().blocks_per_sm == 1);
  CHECK(with_bytes<5>(0).occupancy().blocks_per_sm == 48);
  expect_refusal(with_bytes<5>(500001).status(), pf::errc::shared_memory, {"500000", "sm_150"});
}

TEST_CASE("code for one device and not for the other") {
  compiled<6>.lacks_code_for = fake::small;
  cudaSetDevice(fake::small);
  expect_refusal(with_bytes<6>(0).status(), pf::errc::image, {"-gencode arch=compute_86,code=sm_86"});
  cudaSetDevice(fake::large);
  expect_ok(with_bytes<6>(0).status());
}

TEST_CASE("16 threads race on a kernel's first use, on all devices") {
  static_cast<void>(compiled<7>);
  std::atomic<int> failures{0};
  std::vector<std::thread> threads;
  threads.reserve(16);
  for (int t = 0; t < 16; ++t) {
    threads.emplace_back([&failures, t] {
      // The first thread leaves it to preflight to bind a context.
      if (t > 0) cudaSetDevice(t % fake::device_count);
      for (int i = 0; i < 100; ++i) {
        const pf::kernel_ref<void(int*)> reference{stub<7>};
        failures += !with_bytes<7>(t % 2 == 0 ? 100 : 100000).try_launch(nullptr).ok();
        failures += !reference.configure(pf::grid(1), pf::block(1)).try_launch(nullptr).ok();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(failures == 0);
  CHECK(compiled<7>.launches == 16 * 200);
}

TEST_CASE("a plan outlives its context") {
  cudaSetDevice(fake::small);
  const auto plan = with_bytes<8>(60000);
  fake::primary_context(fake::small).id += 100;
  plan(nullptr);
  CHECK(fake::last_launch().config.sharedMemBytes == 60000);
}

TEST_CASE("empty plans and references are refused, and an error outlives its plan") {
  const decltype(with_bytes<9>(0)) empty;
  CHECK(!empty);
  expect_refusal(empty.status(), pf::errc::descriptor, {"default-constructed"});
  expect_refusal(thrown_by([&] { empty(nullptr); }), pf::errc::descriptor, {"default-constructed"});
  expect_refusal(pf::kernel_ref<void(int*)>{nullptr}.configure(pf::grid(1), pf::block(1)).status(),
                 pf::errc::descriptor, {"empty"});
  const pf::status kept = pf::kernel_ref<void(int*)>{stub<9>}.configure(pf::grid(0), pf::block(1)).status();
  expect_refusal(kept, pf::errc::grid, {"ns::scan<8> at devices_test.cpp"});
  CHECK(std::string(with_bytes<9>(-1).status().message()).find("stub") == 0);
}

void not_a_kernel(int* /*out*/) {}

TEST_CASE("preflight's own failed calls do not show in cudaGetLastError") {
  expect_refusal(pf::kernel<not_a_kernel>{}.configure(pf::grid(1), pf::block(1)).status(), pf::errc::image,
                 {"not_a_kernel"});
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("a failed reservation of local memory is reported as such") {
  compiled<10>.facts.local_bytes = 400000;
  cudaSetDevice(fake::large);
  fake::fail_launches_with(CUDA_ERROR_OUT_OF_MEMORY);
  expect_refusal(with_bytes<10>(0).try_launch(nullptr), pf::errc::local_memory, {"400000 B", "108.1 GB"});
  fake::fail_launches_with(CUDA_SUCCESS);
}

}  // namespace
