// Who drops out of a race and who wins it, by the samples so far.
#pragma once

#include <preflight/tune/measure/samples.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct racer {
  samples taken;
  bool is_racing = true;
};

// The default is the first of the racers. Each that still races has a sample for every round.
inline void drop_the_slow(const std::vector<racer*>& racers, int rounds) {
  constexpr int finals_begin = 5;
  constexpr std::size_t most_finalists = 5;
  if (rounds < 2) return;
  // Noise only adds time, so a racer's lowest sample is the fairest while there are few.
  const auto time_of = [&](const racer* each) {
    return rounds < finals_begin ? each->taken.quantile(0) : each->taken.median();
  };
  std::vector<double> times;
  for (const racer* const each : racers) {
    if (each->is_racing) times.push_back(time_of(each));
  }
  std::sort(times.begin(), times.end());
  const double near = times[0] * (rounds == 2 ? 1.25 : rounds < finals_begin ? 1.1 : 1.05) + 0.1;
  const double last_place =
      times[rounds < finals_begin ? times.size() - 1 : std::min(times.size(), most_finalists) - 1];
  for (std::size_t i = 1; i < racers.size(); ++i)
    racers[i]->is_racing = racers[i]->is_racing && time_of(racers[i]) <= std::min(near, last_place);
  // A default that drops out has lost, so noise must not be enough for that.
  if (rounds >= finals_begin && racers[0]->taken.quantile(0) > near) racers[0]->is_racing = false;
}

// The default stays unless another is 1% faster, and most of its samples are below most of the default's.
inline std::size_t winner_among(const std::vector<racer*>& racers) {
  constexpr double least_gain = 0.01;
  constexpr double least_microseconds = 0.03;
  std::size_t fastest = 0;
  for (std::size_t i = 1; i < racers.size(); ++i) {
    if (racers[i]->is_racing &&
        (!racers[fastest]->is_racing || racers[i]->taken.median() < racers[fastest]->taken.median()))
      fastest = i;
  }
  const samples& own = racers[0]->taken;
  const samples& other = racers[fastest]->taken;
  const bool is_clear =
      own.median() - other.median() > std::max(least_gain * own.median(), least_microseconds) &&
      other.quantile(0.75) < own.quantile(0.25);
  return is_clear || !racers[0]->is_racing ? fastest : 0;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
