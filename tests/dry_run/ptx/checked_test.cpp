// The dry run behind checked mode. Run with PREFLIGHT_CHECK=1.
#include <preflight/dry_run/cache/bounded_cache.hpp>

#include <thread>

#include "dry_run/ptx/loaded_ptx.hpp"

namespace {

// Thread t writes byte n + t.
auto writer() { return kernel_with("add.u64 %r0, %p, %n;\nadd.u64 %r0, %r0, %t;\nst.global.u8 [%r0], 0;\n"); }

char* memory() {
  return reinterpret_cast<char*>(fake::memory_of(fake::large));  // NOLINT(performance-no-int-to-ptr)
}

TEST_CASE("a launch or a node that runs out of its buffer or its allocation is refused") {
  const auto plan = writer().configure(pf::grid(1), pf::block(32), pf::shared<char>(0));
  const int before = subject.launches;
  expect_refusal(plan.try_launch(memory(), 4065), pf::errc::pointer,
                 {"subject at checked_test.cpp", "4096 B", "left in its allocation", "at least 4097"});
  expect_refusal(plan.try_launch(memory() + 8, -9), pf::errc::pointer, {"before its allocation"});
  expect_refusal(plan.try_launch(pf::buffer(memory(), 31), 0), pf::errc::pointer, {"at least 32"});
  cudaGraphNode_t node = nullptr;
  expect_refusal(plan.try_add_node(node, fake::graph(), {}, memory(), 4065), pf::errc::pointer,
                 {"at least 4097"});
  CHECK(subject.launches == before);
  expect_ok(plan.try_launch(memory(), 4064));
  expect_ok(plan.try_launch(memory() - 8, 8));
  expect_ok(plan.try_launch(pf::buffer(memory(), 32), 0));
  CHECK(subject.launches == before + 3);
}

TEST_CASE("a remembered shape is held against each launch's own pointer, and its alignment") {
  const auto plan =
      kernel_with("st.global.u64 [%p], 0;\n").configure(pf::grid(1), pf::block(1), pf::shared<char>(0));
  for (const int offset : {0, 4, 8, 4092, 4088, 4096, 0})
    CHECK(plan.try_launch(memory() + offset, 0).ok() == (offset % 8 == 0 && offset < 4096));
}

TEST_CASE("a pointer that the launch leaves alone may be stale, and one for indices from 1 passes") {
  // The address of the second store is loaded.
  const auto plan =
      kernel_with(
          "setp.eq.u64 %q, %n, 0;\n@%q st.global.u8 [%p], 0;\nld.global.u32 %x, [table];\n"
          "cvt.u64.u32 %r0, %x;\nmov.u64 %r1, table;\nadd.u64 %r1, %r1, %r0;\nst.global.u8 [%r1], 0;\n",
          ".global .align 4 .b8 table[64];\n")
          .configure(pf::grid(1), pf::block(1), pf::shared<char>(0));
  expect_ok(plan.try_launch(memory() + 8192, 1));
  expect_refusal(plan.try_launch(memory() + 8192, 0), pf::errc::pointer, {"freed or junk"});

  const auto gather =
      kernel_with(
          "ld.global.u32 %x, [table];\ncvt.u64.u32 %r0, %x;\nadd.u64 %r1, %p, %r0;\nst.global.u8 [%r1], 0;\n",
          ".global .align 4 .b8 table[64];\n")
          .configure(pf::grid(1), pf::block(1), pf::shared<char>(0));
  expect_ok(gather.try_launch(memory() - 1, 0));
  expect_ok(gather.try_launch(memory() - 4000, 0));
  expect_refusal(gather.try_launch(memory() + 8192, 0), pf::errc::pointer, {"freed or junk"});
}

TEST_CASE("a node is updated in its own context, whichever is current") {
  const auto plan = writer().configure(pf::grid(1), pf::block(32), pf::shared<char>(0));
  cudaGraphNode_t node = plan.add_node(fake::graph(), {}, memory(), 0);
  cudaSetDevice(fake::small);
  expect_ok(plan.try_update_node(fake::instance(), node, memory(), 4064));
  expect_refusal(plan.try_update_node(fake::instance(), node, memory(), 4065), pf::errc::pointer,
                 {"at least 4097"});
  fake::end_graphs();
}

TEST_CASE("an access is proved only in the live allocation that its pointer belongs to") {
  const auto verdict_with = [](const auto& pointer, long long offset) {
    const pf::dry_report report =
        pf::dry_run(writer(), pf::options(pf::grid(1), pf::block(32), pf::shared<char>(0)), pointer, offset);
    REQUIRE(report.accesses().size() == 1);
    return report.accesses()[0];
  };
  CHECK(verdict_with(memory(), 4064).result == pf::verdict::proved);
  CHECK(verdict_with(memory() + 4096, -32).result == pf::verdict::proved);
  const pf::access_verdict past = verdict_with(memory(), 4065);
  CHECK((past.result == pf::verdict::violated && past.argument == 1 && past.witness.thread.x == 31));
  CHECK((past.witness.bytes.begin == 4096 && past.witness.bytes.end == 4097));
  CHECK(verdict_with(pf::buffer(memory(), 4096), 4064).result == pf::verdict::proved);
  CHECK(verdict_with(pf::buffer(memory(), 5000), 4065).reason == pf::unknown_reason::allocation);
  CHECK(verdict_with(pf::buffer(memory() + 8192, 32), 0).reason == pf::unknown_reason::allocation);
}

TEST_CASE("many threads get their own verdicts") {
  const auto kernel = writer();
  std::atomic<int> wrong{0};
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (int t = 0; t < 8; ++t) {
    threads.emplace_back([&, t] {
      cudaSetDevice(fake::large);
      for (int i = 0; i < 300; ++i) {
        const int block = 1 + (i + t) % 50;
        const int start = 4040 + i * (t + 1) % 40;
        const bool passed = kernel.configure(pf::grid(1), pf::block(block), pf::shared<char>(0))
                                .try_launch(memory(), start)
                                .ok();
        wrong += passed != (start + block <= 4096) ? 1 : 0;
      }
    });
  }
  for (std::thread& each : threads) each.join();
  CHECK(wrong == 0);
}

TEST_CASE("the cache stays within its bound, and keeps what is in use") {
  pf::detail::analysis::bounded_cache<int> cache(100000);
  const auto value = std::make_shared<int>(1);
  cache.add("in use", value, 1000);
  for (int i = 0; i < 5000; ++i) {
    cache.add(std::to_string(i), value, 1000);
    REQUIRE(static_cast<bool>(cache.find("in use")));
    REQUIRE(value.use_count() <= 100);
  }
  CHECK(!cache.find("0"));
}

}  // namespace
