// Sets of bytes as unions of strided lattices, and the first byte of one set that another lacks.
#pragma once

#include <preflight/analysis/symbolic/interval.hpp>

#include <optional>
#include <vector>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct stride {
  wide step;
  wide count;
};

// A run of bytes, repeated at each sum of multiples of the strides.
struct lattice {
  wide begin = 0;
  wide bytes = 0;
  std::vector<stride> strides{};  // positive, the longest last

  wide end() const {
    wide last = begin + bytes;
    for (const stride& each : strides) last += each.step * (each.count - 1);
    return last;
  }
};
using byte_set = std::vector<lattice>;

inline interval hull_of(const byte_set& bytes) {
  interval all{unbounded, -unbounded};
  for (const lattice& each : bytes) all = hull(all, {each.begin, each.end()});
  return all;
}

// Folds each stride that continues the run or the stride before it.
inline lattice make_lattice(wide begin, wide bytes, std::vector<stride> strides) {
  lattice made{begin, bytes};
  for (stride& each : strides) {
    made.begin += std::min<wide>(each.step, 0) * (each.count - 1);
    each.step = magnitude(each.step);
  }
  std::sort(strides.begin(), strides.end(), [](const stride& a, const stride& b) { return a.step < b.step; });
  for (const stride& each : strides) {
    stride* const inner = made.strides.empty() ? nullptr : &made.strides.back();
    if (each.count == 1 || each.step <= made.bytes) {
      made.bytes += each.step * (each.count - 1);
    } else if (inner && each.step % inner->step == 0 && each.step <= inner->step * inner->count) {
      inner->count += each.step / inner->step * (each.count - 1);
    } else {
      made.strides.push_back(each);
    }
  }
  return made;
}

// Between the ends of the lattices the pattern repeats, so one period of it is enough.
class gap_finder {
 public:
  std::optional<wide> gap;
  bool is_finished = true;  // else there may be a gap, before `gap` if one was found

  gap_finder(const byte_set& needed, const byte_set& covered) {
    std::vector<piece> all;
    for (const byte_set* const set : {&needed, &covered}) {
      for (const lattice& each : *set)
        all.push_back({&each, each.begin, each.end(), each.strides.size(), set == &needed});
    }
    search(all, -unbounded, unbounded);
  }

 private:
  static constexpr long long max_work = 1500000;

  // A copy of a lattice with only its first `depth` strides.
  struct piece {
    const lattice* of;
    wide begin;
    wide end;
    std::size_t depth;
    bool is_needed;

    const stride& outer() const { return of->strides[depth - 1]; }
    wide inner_bytes() const { return end - begin - outer().step * (outer().count - 1); }
    // Where it repeats. Its copies may interleave, and then not at its ends.
    interval periodic() const {
      return {begin + inner_bytes() - outer().step, begin + outer().step * outer().count};
    }
  };

  void search(std::vector<piece>& pieces, wide low, wide high) {
    std::vector<wide> edges{low, high};
    for (const piece& each : pieces) {
      const interval inner =
          each.depth != 0 ? intersection(each.periodic(), {each.begin, each.end}) : interval{low, low};
      for (const wide edge : {each.begin, each.end, inner.low, inner.high}) {
        if (low < edge && edge < high) edges.push_back(edge);
      }
    }
    std::sort(edges.begin(), edges.end());
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    std::sort(pieces.begin(), pieces.end(), [](const piece& a, const piece& b) { return a.begin < b.begin; });
    work_ += 8 * static_cast<long long>(edges.size());
    std::vector<piece> active;
    auto next = pieces.begin();
    for (std::size_t i = 0; i + 1 < edges.size() && !gap && is_finished; ++i) {
      for (; next != pieces.end() && next->begin <= edges[i]; ++next) active.push_back(*next);
      active.erase(std::remove_if(active.begin(), active.end(),
                                  [&](const piece& each) { return each.end <= edges[i]; }),
                   active.end());
      search_segment(active, edges[i], edges[i + 1]);
    }
  }

  // Each of the pieces spans the whole segment.
  void search_segment(const std::vector<piece>& active, wide low, wide high) {
    is_finished = (work_ += static_cast<long long>(active.size())) < max_work;
    bool is_needed = false;
    wide longest = 0;
    wide period = 1;
    for (const piece& each : active) {
      if (each.depth == 0 && !each.is_needed) return;
      is_needed |= each.is_needed;
      if (each.depth == 0) continue;
      const wide step = each.outer().step;
      longest = std::max(longest, step);
      const bool repeats =
          interval{low, high}.is_within(each.periodic()) && bit_length(period) + bit_length(step) < 100;
      period = repeats ? period / gcd_of(period, step) * step : unbounded;
    }
    if (!is_needed) return;
    if (longest == 0) gap = low;
    if (gap) return;
    high = std::min(high, low + period);
    std::vector<piece> finer;
    for (const piece& each : active) {
      if (each.depth == 0 || each.outer().step != longest) {
        finer.push_back(each);
        continue;
      }
      const wide bytes = each.inner_bytes();
      const wide first = std::max<wide>(floor_divide(low - each.begin - bytes, longest) + 1, 0);
      for (wide at = each.begin + first * longest; at < high && at + bytes <= each.end && is_finished;
           at += longest) {
        finer.push_back({each.of, at, at + bytes, each.depth - 1, each.is_needed});
        is_finished = (work_ += 8) < max_work;
      }
    }
    if (is_finished) search(finer, low, high);
  }

  long long work_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
