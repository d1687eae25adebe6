// Which candidates are pruned during timing, and which one wins.
#pragma once

#include <preflight/tune/measure/samples.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct timed_candidate {
  samples taken;
  bool is_active = true;
};

// `all[0]` is the default. Each active candidate has one sample for each round so far.
inline void prune_slow_candidates(const std::vector<timed_candidate*>& all, int rounds) {
  constexpr int first_final_round = 5;
  constexpr std::size_t max_finalists = 5;
  if (rounds < 2) return;
  // Noise only adds time, so the minimum is the best estimate while there are few samples.
  const auto time_of = [&](const timed_candidate* each) {
    return rounds < first_final_round ? each->taken.quantile(0) : each->taken.median();
  };
  std::vector<double> times;
  for (const timed_candidate* const each : all) {
    if (each->is_active) times.push_back(time_of(each));
  }
  std::sort(times.begin(), times.end());
  const double cutoff = times[0] * (rounds == 2 ? 1.25 : rounds < first_final_round ? 1.1 : 1.05) + 0.1;
  const double slowest_kept =
      times[rounds < first_final_round ? times.size() - 1 : std::min(times.size(), max_finalists) - 1];
  for (std::size_t i = 1; i < all.size(); ++i)
    all[i]->is_active = all[i]->is_active && time_of(all[i]) <= std::min(cutoff, slowest_kept);
  // A pruned default cannot win, so it goes only if even its best sample is too slow.
  if (rounds >= first_final_round && all[0]->taken.quantile(0) > cutoff) all[0]->is_active = false;
}

// The default wins unless another is 1% faster, and their interquartile ranges do not overlap.
inline std::size_t select_winner(const std::vector<timed_candidate*>& all) {
  constexpr double min_gain = 0.01;
  constexpr double min_microseconds = 0.03;
  std::size_t fastest = 0;
  for (std::size_t i = 1; i < all.size(); ++i) {
    if (all[i]->is_active &&
        (!all[fastest]->is_active || all[i]->taken.median() < all[fastest]->taken.median()))
      fastest = i;
  }
  const samples& baseline = all[0]->taken;
  const samples& other = all[fastest]->taken;
  const bool is_clear =
      baseline.median() - other.median() > std::max(min_gain * baseline.median(), min_microseconds) &&
      other.quantile(0.75) < baseline.quantile(0.25);
  return is_clear || !all[0]->is_active ? fastest : 0;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
