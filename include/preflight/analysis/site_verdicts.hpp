// The verdicts of one launch, as data. A site that has no entry is proved.
#pragma once

#include <preflight/analysis/execution/events.hpp>

#include <vector>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A thread that does something whatever the data.
struct witness {
  unsigned thread[3] = {};
  unsigned block[3] = {};
  std::uint32_t site = 0;
  array_id array;  // this and the rest are for an access
  wide begin = 0;
  wide end = 0;
  bool is_exact = true;  // else an approximate float leaves the address open, and it goes at least this far
};

// Offsets from an array's origin. Each interval runs from a first byte to an end.
struct array_bounds {
  interval allowed{0, 0};      // an access outside is violated
  interval safe{0, 0};         // an access inside is proved
  bool is_allocation = false;  // the bounds are an allocation's, not a declared length
};

struct site_verdict {
  verdict result = verdict::proved;
  check_kind check = check_kind::bounds;  // the one that is violated or unknown
  unknown_reason reason = unknown_reason::none;
  witness at;             // only its site and array, unless the verdict is violated
  array_bounds bounds{};  // those that a violated access leaves
};

// Keeps the worst verdict of each site, and among equals the first.
class site_verdicts {
 public:
  // Without `is_exhaustive` only the first violation is kept, which is all that a refusal needs.
  explicit site_verdicts(bool is_exhaustive = true) : is_exhaustive_(is_exhaustive) {}

  bool is_exhaustive() const { return is_exhaustive_; }
  const std::vector<site_verdict>& all() const { return all_; }
  const site_verdict* first_violation() const {
    return first_violation_ != 0 ? &all_[first_violation_ - 1] : nullptr;
  }

  // Null for a site that is proved.
  const site_verdict* find(std::uint32_t site) const {
    return site < numbers_.size() && numbers_[site] != 0 ? &all_[numbers_[site] - 1] : nullptr;
  }

  bool is_violated(std::uint32_t site) const {
    const site_verdict* const known = find(site);
    return known && known->result == verdict::violated;
  }

  void add(const site_verdict& added) {
    const bool is_violation = added.result == verdict::violated;
    if (!is_exhaustive_ && (!is_violation || first_violation_ != 0)) return;
    if (added.at.site >= numbers_.size()) numbers_.resize(added.at.site + 1);
    std::uint32_t& number = numbers_[added.at.site];
    if (number == 0) {
      all_.push_back(added);
      number = static_cast<std::uint32_t>(all_.size());
    }
    if (added.result > all_[number - 1].result) all_[number - 1] = added;
    if (is_violation && first_violation_ == 0) first_violation_ = number;
  }

  void add_violation(check_kind check, const witness& by, const array_bounds& bounds = {}) {
    add({verdict::violated, check, unknown_reason::none, by, bounds});
  }

  void add_unknown(check_kind check, unknown_reason reason, std::uint32_t site, const array_id& array = {}) {
    add({verdict::unknown, check, reason, {{}, {}, site, array}});
  }

 private:
  bool is_exhaustive_;
  std::vector<site_verdict> all_;
  std::vector<std::uint32_t> numbers_;  // by site: its place in `all_`, from 1
  std::uint32_t first_violation_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
