// Guards must not hang a program whose running work waits for a later launch. Run with PREFLIGHT_CHECK=1.
#include <preflight/watch/journal.hpp>
#include <support/user_driver.hpp>

#include <atomic>
#include <chrono>
#include <thread>

#include "guard/gpu.cuh"

namespace waiting {

// It gives up in the end, so that a failure is no hang.
__global__ void wait_for(const volatile int* flag, int* times_seen) {
  constexpr long long patience = 40000000000;
  for (const long long start = clock64(); *flag == 0 && clock64() - start < patience;) {
  }
  if (*flag != 0) atomicAdd(times_seen, 1);
}

__global__ void set_chosen(int* flags, const int* index) { flags[*index] = 1; }
__global__ void set_first(int* flags) { *flags = 1; }

struct new_context {
  new_context() { REQUIRE_CUDA(cudaDeviceReset()); }
};

// Its kernels are loaded, as CUDA needs of any that run together, but preflight has seen none.
struct program : new_context {
  static constexpr int flag_count = 200;
  device_array<int> flags{flag_count};
  device_array<int> times_seen;
  on_gpu<int> indices{counting(flag_count)};
  owned_stream waiter;
  owned_stream setter;

  program() {
    cudaFuncAttributes unused{};
    REQUIRE_CUDA(cudaFuncGetAttributes(&unused, wait_for));
    REQUIRE_CUDA(cudaFuncGetAttributes(&unused, set_chosen));
    REQUIRE_CUDA(cudaFuncGetAttributes(&unused, set_first));
  }

  auto plan() const { return pf::kernel<set_chosen>().configure(one_block(1), cudaStream_t{setter}); }
  void start_waiting(int flag = 0) const {
    wait_for<<<1, 1, 0, waiter>>>(flags.get() + flag, times_seen.get());
  }
  void set(int flag = 0) const { plan()(flags.get(), indices.get() + flag); }

  // Once the GPU is idle the copy is loaded, if not at once.
  void expect_guards_after(int waits) const {
    CHECK(times_seen.first() == waits);
    pf::status found;
    for (int tries = 0; tries < 50 && found.ok(); ++tries) {
      if (tries > 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
      plan()(pf::buffer(flags.get(), 1), indices.get() + 1);
      found = after_wait();
    }
    expect_refusal(found, pf::errc::pointer, {"set_chosen", "A guard stopped"});
  }
};

// These come first, as they need a process that has made no graph.
TEST_CASE_FIXTURE(program, "a kernel that waits already at preflight's first call") {
  start_waiting();
  set();
  expect_guards_after(1);
}

TEST_CASE_FIXTURE(program, "the same, for a launch that is proved") {
  start_waiting();
  pf::kernel<set_first>().configure(one_block(1), cudaStream_t{setter})(flags.get());
  expect_guards_after(1);
}

TEST_CASE_FIXTURE(program, "the same, for a launch in a green context") {
  const user_driver user;
  const pf::detail::driver& calls = pf::detail::the_driver();
  CUdevResource whole{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  REQUIRE_CUDA(user.loaded);
  REQUIRE_CUDA(user.resource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  REQUIRE_CUDA(user.describe(&description, &whole, 1));
  REQUIRE_CUDA(user.create_green(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  REQUIRE_CUDA(user.from_green(&context, green));
  start_waiting();
  REQUIRE_CUDA(calls.push_context(context));
  pf::kernel<set_chosen>().configure(one_block(1))(flags.get(), indices.get());
  REQUIRE_CUDA(calls.pop_context(&context));
  expect_guards_after(1);
  REQUIRE_CUDA(user.destroy_green(green));
}

TEST_CASE_FIXTURE(program, "a kernel that waits for each of many launches") {
  for (int flag = 0; flag < flag_count; ++flag) {
    start_waiting(flag);
    set(flag);
    REQUIRE_CUDA(cudaStreamSynchronize(waiter));
  }
  expect_guards_after(flag_count);
}

TEST_CASE_FIXTURE(program, "a waiting kernel that preflight has launched") {
  expect_ok(plan().status());
  pf::kernel<wait_for>().configure(one_block(1), cudaStream_t{waiter})(flags.get(), times_seen.get());
  set();
  expect_guards_after(1);
}

TEST_CASE_FIXTURE(program, "a host function that waits in the launch's own stream") {
  static std::atomic<bool> has_launched{false};
  const auto wait_on_host = [](void* count) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!has_launched && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    *static_cast<int*>(count) = has_launched ? 1 : 0;
  };
  int seen = 0;
  REQUIRE_CUDA(cudaLaunchHostFunc(setter, wait_on_host, &seen));
  set();
  has_launched = true;
  expect_guards_after(0);
  CHECK(seen == 1);
}

TEST_CASE_FIXTURE(program, "a capture on another stream outlives the first load") {
  unsigned kind = cudaStreamNonBlocking;
  SUBCASE("non-blocking") {}
  SUBCASE("blocking") { kind = cudaStreamDefault; }
  cudaStream_t capturing = nullptr;
  REQUIRE_CUDA(cudaStreamCreateWithFlags(&capturing, kind));
  const owned_graph other(capturing, [&] {
    set_first<<<1, 1, 0, capturing>>>(flags.get());
    plan()(pf::buffer(flags.get(), 1), indices.get() + 1);
  });
  CHECK(other.node_count() == 1);
  expect_stopped(pf::errc::pointer, {"set_chosen"});
  REQUIRE_CUDA(cudaStreamDestroy(capturing));
}

TEST_CASE_FIXTURE(program, "a kernel that waits already at preflight's first call, after a graph") {
  const owned_graph earlier;
  start_waiting();
  SUBCASE("for a launch that needs guards") { set(); }
  SUBCASE("for one that is proved") {
    pf::kernel<set_first>().configure(one_block(1), cudaStream_t{setter})(flags.get());
  }
  SUBCASE("for one that is being captured") {
    owned_graph captured(setter, [&] { set(); });
    captured.run();
  }
  SUBCASE("while another thread waits for that kernel") {
    std::thread other([&] { cudaStreamSynchronize(waiter); });
    set();
    other.join();
  }
  expect_guards_after(1);
}

TEST_CASE_FIXTURE(program, "other threads launch during the first load, after a graph") {
  const owned_graph earlier;
  std::atomic<bool> is_done{false};
  std::atomic<int> failures{0};
  const auto keep_launching = [&](cudaStream_t stream) {
    while (!is_done) {
      set_first<<<1, 1, 0, stream>>>(flags.get() + 2);
      if (cudaStreamSynchronize(stream) != cudaSuccess) ++failures;
    }
  };
  const owned_stream third;
  std::thread others[] = {std::thread(keep_launching, cudaStream_t{waiter}),
                          std::thread(keep_launching, cudaStream_t{third})};
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  plan()(pf::buffer(flags.get(), 1), indices.get() + 1);
  is_done = true;
  for (std::thread& each : others) each.join();
  expect_stopped(pf::errc::pointer, {"set_chosen"});
  CHECK(failures == 0);
}

TEST_CASE_FIXTURE(program, "a kernel that waits for a launch that is still being captured") {
  const owned_graph earlier;
  expect_ok(plan().status());
  start_waiting();
  owned_graph captured(setter, [&] { set(); });
  captured.run();
  expect_guards_after(1);
}

TEST_CASE_FIXTURE(program, "a waiting kernel that another thread launches during the load") {
  const auto waiting_plan = pf::kernel<wait_for>().configure(one_block(1), cudaStream_t{waiter});
  set_first<<<1, 1, 0, waiter>>>(flags.get());
  waiting_plan(flags.get(), times_seen.get());  // so that its next dry run is quick
  REQUIRE_CUDA(cudaMemsetAsync(flags.get(), 0, sizeof(int), waiter));
  REQUIRE_CUDA(cudaStreamSynchronize(waiter));
  const auto setting_plan = plan();
  std::atomic<bool> has_launched{false};
  std::thread other([&] {
    while (__atomic_load_n(&pf::detail::the_journals().launch_holds, __ATOMIC_RELAXED) == 0 &&
           !has_launched) {
    }
    waiting_plan(flags.get(), times_seen.get());
  });
  // A capture keeps the finding from refusing the other launch.
  owned_graph bad(setter, [&] { setting_plan(pf::buffer(flags.get(), 1), indices.get() + 1); });
  has_launched = true;
  other.join();
  set_first<<<1, 1, 0, setter>>>(flags.get());
  CHECK(times_seen.first() == 2);
  bad.run();
  expect_stopped(pf::errc::pointer, {"set_chosen"});
}

}  // namespace waiting
