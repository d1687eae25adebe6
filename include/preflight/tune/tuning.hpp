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

/// One candidate's outcome in a tuning.
struct candidate_result {
  std::string name;          ///< As it was added.
  preflight::status status;  ///< Why it was refused, or where its result was wrong.
  preflight::timing timing;  ///< No samples unless the status is ok, and few if it was pruned early.
  std::string identity;      ///< A hash of its code and its launch shape.
};

/// What a tuner's on_progress callback receives.
struct progress {
  int done = 0;           ///< Steps so far. It never decreases, and ends at `total`.
  int total = 0;          ///< Steps in all.
  const char* step = "";  ///< "checking", "comparing" or "timing".
  std::string candidate;  ///< The name of the candidate that is next. Empty at the end.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct tuning_record {
  std::string tuner;
  std::string gpu;
  int sm_count = 0;  // tells a MIG slice from the whole GPU of that name
  std::vector<long long> sizes{};
  std::string best{};
  std::vector<candidate_result> candidates{};  // the default first
  std::string why_stale{};
  // By candidate name: a hash of the sizes in its struct arguments, if it has any.
  std::map<std::string, std::string> struct_sizes{};
};

// engine.hpp defines these.
PREFLIGHT_LOCAL std::string table_of(const tuning_record& record);
PREFLIGHT_LOCAL void write_page(const std::string& path, const std::vector<const tuning_record*>& all);

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// The result of tuning for one set of integer arguments on one GPU model. It is a copy of the tuner's data,
/// and only write_html throws or waits.
class tuning {
 public:
  /// An empty result.
  tuning() = default;
  /// Only the tuner calls this.
  explicit tuning(detail::tune::tuning_record record) : record_(std::move(record)) {}

  /// The name of the candidate that won.
  std::string best() const { return record_.best; }
  /// Each candidate, in the order in which they were added.
  const std::vector<candidate_result>& candidates() const& { return record_.candidates; }
  /// The same, as a copy that outlives a temporary.
  std::vector<candidate_result> candidates() && { return record_.candidates; }

  /// The integer arguments that were tuned.
  std::vector<long long> sizes() const { return record_.sizes; }
  /// The GPU's model.
  std::string gpu() const { return record_.gpu; }

  /// Whether calls ignore this result, because it is for another GPU or its candidates have changed.
  bool is_stale() const { return !record_.why_stale.empty(); }
  /// Why the result is stale. Empty if it is in use.
  std::string why_stale() const { return record_.why_stale; }

  /// A text table with a line for each candidate, the winner first.
  std::string table() const { return detail::tune::table_of(record_); }
  /// Writes a self-contained page with a chart. Waits for the file, and throws pf::error on failure.
  void write_html(const std::string& path) const { detail::tune::write_page(path, {&record_}); }

  /// Prints the table.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const tuning& result) {
    return out << result.table();
  }

 private:
  friend void write_html(const std::string& path, const std::vector<tuning>& results);

  detail::tune::tuning_record record_;
};

/// Writes one page with a chart for each result, such as a tuner's results(). Waits for the file, and throws
/// pf::error if it cannot be written.
inline void write_html(const std::string& path, const std::vector<tuning>& results) {
  std::vector<const detail::tune::tuning_record*> all;
  all.reserve(results.size());
  for (const tuning& each : results) all.push_back(&each.record_);
  detail::tune::write_page(path, all);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
