// The statistics of a series of times.
#pragma once

#include <preflight/tune/timing.hpp>

#include <algorithm>
#include <chrono>
#include <vector>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class samples {
 public:
  void add(double microseconds) {
    sorted_.insert(std::upper_bound(sorted_.begin(), sorted_.end(), microseconds), microseconds);
  }

  int count() const { return static_cast<int>(sorted_.size()); }

  // Requires at least one sample.
  double quantile(double share) const {
    const double place = share * (count() - 1);
    const auto below = static_cast<int>(place);
    const double next = sorted_[std::min(below + 1, count() - 1)];
    return sorted_[below] + (next - sorted_[below]) * (place - below);
  }

  double median() const { return quantile(0.5); }
  double spread() const { return (quantile(0.75) - quantile(0.25)) / median(); }

  // Whether sampling may end, `elapsed` seconds after it began.
  bool is_enough(const timing_method& method, double elapsed) const {
    constexpr int min_samples = 3;
    // A few samples may agree by chance, or because one short disturbance covers them all.
    const bool has_enough_evidence = count() >= 7 && elapsed >= 0.02;
    return count() >= min_samples &&
           (elapsed >= method.seconds || (has_enough_evidence && spread() < method.spread));
  }

 private:
  std::vector<double> sorted_;
};

class stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
