// Which candidate a call launches, given results that were loaded from a file.
#include <launch/counted_calls.hpp>
#include <tune/stored_tuner.hpp>

#include <thread>

namespace {

TEST_CASE("a call uses the nearest tuned sizes with the same flags, or else the default") {
  CHECK(untuned().choice(nullptr, 100, false) == "plain");
  const scaling tuner = loaded();
  CHECK(tuner.choice(nullptr, 100, false) == "tiled");
  CHECK(tuner.choice(nullptr, 900, false) == "tiled");
  CHECK(tuner.choice(nullptr, 1100, false) == "paired");
  CHECK(tuner.choice(nullptr, 100, true) == "plain");
}

TEST_CASE("with no PTX and no contract, a winner runs only at the sizes that it was compared at") {
  cudaSetDevice(fake::large);
  scaling tuner("scale");
  add_tiled_and_paired(tuner.add("plain", pf::kernel<plain_stub>{}, with_block(32)));
  tuner.load(stored_path);
  for (int round = 0; round < 2; ++round) {
    CHECK(tuner.choice(nullptr, 100, false) == "tiled");
    CHECK(tuner.choice(nullptr, 101, false) == "plain");
  }
}

TEST_CASE("the winner is configured for each call, and the next best is taken on a refusal") {
  const scaling tuner = loaded();
  const auto launches = [&](int n, const fake::kernel& expected) {
    const int before = expected.launches;
    tuner(nullptr, n, false);
    return expected.launches == before + 1;
  };
  CHECK(launches(25600, paired));
  CHECK(fake::last_launch().config.gridDimX == 200);
  CHECK(launches(25601, tiled));
  CHECK(fake::last_launch().config.sharedMemBytes == 4 * 25601);
  CHECK(launches(60001, plain));
  expect_refusal(tuner.try_launch(nullptr, -3, false), pf::errc::grid,
                 {"tuner \"scale\"", "\"plain\", is refused"});
  expect_refusal(tuner.try_launch(nullptr, pf::narrow(1LL << 40), false), pf::errc::argument,
                 {"tuner \"scale\"", "argument 2"});
}

TEST_CASE("a result is for one model of GPU, also when a stream names another") {
  const scaling tuner = loaded();
  const fake::stream elsewhere{&fake::primary_context(fake::small)};
  CHECK(tuner.on(elsewhere).choice(nullptr, 100, false) == "plain");
  tuner.on(elsewhere)(nullptr, 100, false);
  CHECK(fake::last_launch().device == fake::small);

  scaling on_another = untuned();
  cudaSetDevice(fake::small);
  const pf::tuning result = on_another.load(stored_path).at(0);
  CHECK(contains(result.why_stale(), "tuned on NVIDIA H100"));
  CHECK(contains(result.table(), "Stale: it was tuned on"));
  CHECK(on_another.choice(nullptr, 100, false) == "plain");
}

TEST_CASE("a result is stale once a candidate has changed, and may be loaded before they are added") {
  cudaSetDevice(fake::large);
  scaling changed("scale");
  add_the_rest(changed.add("plain", pf::kernel<plain_stub>{}, with_block(64)));
  CHECK(contains(changed.load(stored_path).at(0).why_stale(), "\"plain\" have changed"));
  CHECK(changed.choice(nullptr, 100, false) == "plain");

  scaling late("scale");
  CHECK(contains(late.load(stored_path).at(0).why_stale(), "does not have its winner"));
  add_the_rest(late.add("plain", pf::kernel<plain_stub>{}, with_block(32)));
  CHECK(!late.results().at(0).is_stale());
  CHECK(late.choice(nullptr, 100, false) == "tiled");
}

TEST_CASE("misuse of a tuner gets an error that names the cause") {
  scaling tuner = untuned();
  expect_refusal(thrown_by([&] { add_the_rest(tuner); }), pf::errc::argument, {"already has", "\"tiled\""});
  expect_refusal(thrown_by([&] { tuner.add("\xFF", pf::kernel<plain_stub>{}, with_block(32)); }),
                 pf::errc::argument, {"UTF-8"});
  expect_refusal(thrown_by([&] { tuner.tolerance<float>(-1); }), pf::errc::argument, {"tolerance"});
  expect_refusal(thrown_by([&] { tuner.ignore(4); }), pf::errc::argument, {"no argument 4"});
  expect_refusal(scaling("empty").try_launch(nullptr, 1, false), pf::errc::descriptor, {"no candidate"});
}

// Sanitizers replace malloc, so calls cannot be counted there. The fake driver cannot measure or allocate
// device memory, so a call that tried would fail.
#if defined(COUNTS_CALLS)
TEST_CASE("a call allocates nothing and takes no lock, with sizes that were seen, and past a refusal too") {
  const scaling tuner = loaded();
  for (int n = 1; n < 100000; n += 33) tuner(nullptr, n, false);
  const counted_calls before = calls_so_far();
  for (int n = 1; n < 100000; n += 33) tuner(nullptr, n, false);
  const counted_calls after = calls_so_far();
  CHECK(after.allocations == before.allocations);
  CHECK(after.locks == before.locks);
}
#else
TEST_CASE("a call allocates nothing and takes no lock" * doctest::skip()) {}
#endif

TEST_CASE("calls on several threads always find a winner while results are replaced") {
  scaling tuner = loaded();
  const scratch_file other(stored_with("\"best\": \"tiled\"", "\"best\": \"paired\""));
  const int untuned_launches = plain.launches;
  std::atomic<bool> is_done{false};
  const auto call = [&] {
    cudaSetDevice(fake::large);
    for (int n = 0; !is_done; n = (n + 2) % 4000) tuner(nullptr, n, false);
  };
  std::thread callers[] = {std::thread(call), std::thread(call)};
  for (int i = 0; i < 100; ++i) tuner.load(i % 2 == 0 ? stored_path : other.path);
  is_done = true;
  for (std::thread& each : callers) each.join();
  CHECK(plain.launches == untuned_launches);
  CHECK(tuner.choice(nullptr, 100, false) == "paired");
}

}  // namespace
