// The rules that need no GPU: how copies are laid out, and how the winner is selected from timings.
#include <doctest/doctest.h>
#include <preflight/tune/choose/pruning.hpp>
#include <preflight/tune/measure/layout.hpp>

#include <random>

namespace {

namespace tune = preflight::detail::tune;

TEST_CASE("copies stay within the free memory, and are called cold only if they are") {
  constexpr std::size_t cache = 50 << 20;
  std::mt19937_64 random(1);
  const auto bytes = [&] { return random() >> (28 + random() % 36); };
  int cold = 0;
  for (int i = 0; i < 20000; ++i) {
    const tune::copy_sizes sizes{bytes(), bytes(), bytes()};
    const std::size_t free = bytes();
    const bool wants_cold = i % 2 == 0;
    const tune::copy_layout layout = tune::lay_out(sizes, wants_cold, 100, cache, free);
    REQUIRE(layout.slots >= 1);
    REQUIRE(layout.bytes(sizes) <= std::max(free, sizes.writable()));
    if (layout.is_cold && sizes.all() != 0)
      REQUIRE(layout.flush_bytes + layout.slots * sizes.all() >= 2 * cache);
    if (free >= sizes.writable() * 2 + 3 * cache) REQUIRE(layout.is_cold == wants_cold);
    cold += int{layout.is_cold};
  }
  CHECK(cold > 1000);
}

struct selection {
  std::size_t winner;
  std::vector<int> samples;
};

// Each sample is up to `noise` too long, and one in ten is half as long again.
selection simulate_tuning(const std::vector<double>& times, double noise, std::mt19937& random) {
  std::vector<tune::timed_candidate> candidates(times.size());
  std::vector<tune::timed_candidate*> all;
  all.reserve(candidates.size());
  for (tune::timed_candidate& each : candidates) all.push_back(&each);
  for (int round = 1; round <= 30; ++round) {
    for (std::size_t i = 0; i < times.size(); ++i) {
      const double factor =
          (1 + noise * static_cast<double>(random() % 1000) / 1000) * (random() % 10 == 0 ? 1.5 : 1);
      if (candidates[i].is_active) candidates[i].taken.add(times[i] * factor);
    }
    tune::prune_slow_candidates(all, round);
  }
  selection outcome{tune::select_winner(all), {}};
  for (const tune::timed_candidate& each : candidates) outcome.samples.push_back(each.taken.count());
  return outcome;
}

TEST_CASE("noise does not pick the winner") {
  std::mt19937 random(1);
  int default_kept = 0;
  int faster_found = 0;
  for (int i = 0; i < 200; ++i) {
    default_kept += int{simulate_tuning({25, 25, 24.9, 25, 25, 25, 25, 25}, 0.03, random).winner == 0};
    const selection outcome = simulate_tuning({25, 60, 26, 23.5, 25, 25, 25, 25}, 0.03, random);
    faster_found += int{outcome.winner == 3};
    CHECK(outcome.samples[1] == 2);
  }
  CHECK(default_kept >= 198);
  CHECK(faster_found >= 198);
}

}  // namespace
