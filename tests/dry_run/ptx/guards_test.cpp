// What the host does for guards, on the fake driver. Run with PREFLIGHT_CHECK=1.
#include <thread>

#include "dry_run/ptx/loaded_ptx.hpp"

namespace guards {

// Writes element `p[0]` of `p`, as ints.
constexpr const char* scatter =
    "ld.global.u32 %x, [%p];\nmul.wide.s32 %r0, %x, 4;\nadd.s64 %r1, %p, %r0;\nst.global.u32 [%r1], 0;\n";

char* memory() {
  return reinterpret_cast<char*>(fake::memory_of(fake::large));  // NOLINT(performance-no-int-to-ptr)
}

auto plan_of(const std::string& body, int threads = 1) {
  return kernel_with(body).configure(pf::grid(1), pf::block(threads), pf::shared<char>(0));
}

template <class Plan>
bool runs_guarded(const Plan& plan, char* pointer = memory()) {
  const int launches = subject.launches;
  const int guarded = subject.guarded_launches;
  expect_ok(plan.try_launch(pointer, 0));
  CHECK(subject.launches == launches + 1);
  return subject.guarded_launches == guarded + 1;
}

pf::status after_wait() {
  return thrown_by([] { pf::synchronize(cudaStream_t{}); });
}

TEST_CASE("a launch that is proved runs its own kernel, and any other a copy that is made once") {
  const std::size_t copies = fake::guarded_copies().size();
  CHECK(!runs_guarded(plan_of("st.global.u32 [%p], 0;\n")));
  const auto plan = plan_of(scatter);
  for (const int offset : {0, 64, 0}) CHECK(runs_guarded(plan, memory() + offset));
  CHECK(fake::guarded_copies().size() == copies + 1);
}

TEST_CASE("the next wait or launch reports a stopped access, once, with the bounds of its own launch") {
  const auto plan = plan_of(scatter);
  plan(pf::buffer(memory(), 400), 0);
  const fake::launch first = fake::last_launch();  // NOLINT(performance-unnecessary-copy-initialization)
  plan(memory(), 0);
  expect_ok(after_wait());
  fake::stop_accesses(first, 0, 100, 3);
  expect_refusal(after_wait(), pf::errc::pointer,
                 {"subject at guards_test.cpp", "thread (3, 0, 0)",
                  "write bytes 400 to 403 of argument 1, which has 400 B", "and 2 more"});
  expect_ok(after_wait());

  fake::stop_accesses(fake::last_launch(), 0, ~0U);
  const int launches = subject.launches;
  expect_refusal(plan.try_launch(memory(), 0), pf::errc::pointer,
                 {"bytes -4 to -1", "before its start", "this one was not made"});
  CHECK(subject.launches == launches);
  CHECK(runs_guarded(plan));
}

TEST_CASE("a repeated launch is held against its allocation as it is now") {
  const auto plan = plan_of("st.global.u32 [%p+400], 0;\n");
  for (int i = 0; i < 3; ++i) expect_ok(plan.try_launch(memory(), 0));
  fake::allocated_bytes = 400;
  expect_refusal(plan.try_launch(memory(), 0), pf::errc::pointer, {"which has 400 B"});
  fake::allocated_bytes = 4096;
}

TEST_CASE("the kernel itself runs where its copy cannot") {
  fake::error_of_next_copy = CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  CHECK(!runs_guarded(plan_of(scatter)));

  fake::facts_of_next_copy = {255, 0, 0, 256};
  const auto kernel = kernel_with(scatter);
  CHECK(runs_guarded(kernel.configure(pf::grid(1), pf::block(256), pf::shared<char>(0))));
  CHECK(!runs_guarded(kernel.configure(pf::grid(1), pf::block(512), pf::shared<char>(0))));

  fake::facts_of_next_copy = {128};
  const auto together = kernel_with<pf::cooperative>(scatter);
  const auto with_blocks = [&](int for_each_sm) {
    return together.configure(pf::grid(132 * for_each_sm), pf::block(256), pf::shared<char>(0));
  };
  CHECK(runs_guarded(with_blocks(2)));
  CHECK(!runs_guarded(with_blocks(3)));
}

// A busy machine may keep the probe's thread from answering in time.
template <class Plan>
bool is_guarded_soon(const Plan& plan) {
  for (int tries = 0; tries < 100; ++tries) {
    if (runs_guarded(plan)) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return false;
}

void reset_context() { fake::primary_context(fake::large).id += fake::device_count; }

TEST_CASE("no copy is loaded while work that preflight has not launched goes on") {
  const int synchronisations = fake::context_synchronisations;
  bool may_synchronise = true;
  SUBCASE("from before the context's first plan") { fake::has_endless_work = true; }
  SUBCASE("in a program that may be capturing") {
    ++fake::graphs_made;
    may_synchronise = false;
  }
  SUBCASE("both") {
    fake::has_endless_work = true;
    ++fake::graphs_made;
    may_synchronise = false;
  }
  reset_context();
  const auto plan = plan_of(scatter);
  fake::has_endless_work = true;
  for (int i = 0; i < 10; ++i) CHECK(!runs_guarded(plan));
  fake::has_endless_work = false;
  CHECK(is_guarded_soon(plan));
  CHECK((fake::context_synchronisations > synchronisations) == may_synchronise);
  CHECK(!fake::is_process_locked);
}

TEST_CASE("no copy is loaded while nothing can tell whether the GPU is idle") {
  reset_context();
  ++fake::graphs_made;
  fake::is_profiled = true;
  const auto plan = plan_of(scatter);
  CHECK(!runs_guarded(plan));
  fake::is_profiled = false;
  CHECK(is_guarded_soon(plan));
}

}  // namespace guards
