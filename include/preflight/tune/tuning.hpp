// pf::tuning: what one run of a tuner found.
#pragma once

#include <preflight/check/status.hpp>
#include <preflight/tune/timing.hpp>

#include <iosfwd>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// How one candidate did.
struct candidate_result {
  std::string name;          ///< As it was added.
  preflight::status status;  ///< Why it was refused, or where its result was wrong.
  preflight::timing timing;  ///< It has no samples unless the status is ok, and few if it dropped out early.
  std::string identity;      ///< A hash of its code and its sizes.
};

/// How far a tuner has come.
struct progress {
  int done = 0;           ///< Steps so far. It never falls, and ends at `total`.
  int total = 0;          ///< Steps in all.
  const char* step = "";  ///< "checking", "comparing" or "timing".
  std::string candidate;  ///< The one that is next. Empty at the end.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct tuning_facts {
  std::string tuner;
  std::string gpu;
  int sm_count = 0;  // tells apart GPUs of one name, such as a part of one and the whole
  std::vector<long long> sizes;
  std::string best;
  std::vector<candidate_result> candidates;  // the default first
  std::string why_stale;
  std::map<std::string, std::string>
      struct_sizes{};  // by candidate: a hash of the sizes in struct arguments, if there are any
};

// engine.hpp defines these.
PREFLIGHT_LOCAL std::string table_of(const tuning_facts& facts);
PREFLIGHT_LOCAL void write_page(const std::string& path, const std::vector<const tuning_facts*>& all);

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// The result of tuning for one set of integer arguments on one model of GPU.
class tuning {
 public:
  /// Empty.
  tuning() = default;
  /// For the tuner.
  explicit tuning(detail::tune::tuning_facts facts) : facts_(std::move(facts)) {}

  /// The name of the candidate that won.
  std::string best() const { return facts_.best; }
  /// Each candidate, in the order in which they were added.
  const std::vector<candidate_result>& candidates() const& { return facts_.candidates; }
  /// The same, as a copy that outlives a temporary.
  std::vector<candidate_result> candidates() && { return facts_.candidates; }

  /// The integer arguments that it is for.
  std::vector<long long> sizes() const { return facts_.sizes; }
  /// The GPU's model.
  std::string gpu() const { return facts_.gpu; }

  /// Whether calls pass it over, because it is for another GPU or for candidates that have changed.
  bool is_stale() const { return !facts_.why_stale.empty(); }
  /// The cause. Empty if it is in use.
  std::string why_stale() const { return facts_.why_stale; }

  /// A line for each candidate, the fastest first.
  std::string table() const { return detail::tune::table_of(facts_); }
  /// Writes a page with a chart, which needs no other file. Throws pf::error if it cannot.
  void write_html(const std::string& path) const { detail::tune::write_page(path, {&facts_}); }

  /// Prints the table.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const tuning& result) {
    return out << result.table();
  }

 private:
  friend void write_html(const std::string& path, const std::vector<tuning>& results);

  detail::tune::tuning_facts facts_;
};

/// Writes one page with a chart for each result, such as a tuner's results(). Throws pf::error if it cannot.
inline void write_html(const std::string& path, const std::vector<tuning>& results) {
  std::vector<const detail::tune::tuning_facts*> all;
  all.reserve(results.size());
  for (const tuning& each : results) all.push_back(&each.facts_);
  detail::tune::write_page(path, all);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
