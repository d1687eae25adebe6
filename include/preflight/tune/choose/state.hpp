// A tuner's state, with its parameter types erased.
#pragma once

#include <preflight/tune/choose/eligibility_cache.hpp>
#include <preflight/tune/tuning.hpp>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct tolerance_rule {
  spelling element = nullptr;  // null for void
  number_format format;
  bool is_for_every_element = false;  // of that format: float's tolerance also covers float4
  double relative = 0;
  double absolute = 0;
};

// `tune` copies these, so that it holds no lock while it runs.
struct tuner_settings {
  std::vector<const candidate*> candidates;
  std::vector<tolerance_rule> tolerances;  // the latest first
  std::vector<int> ignored;                // argument numbers, from 1
  std::function<void(const progress&)> report;
};

struct result_entry {
  tuning_record record;
  bool is_tuned_here = false;
  std::size_t validated = 0;  // candidates whose identity was checked against the stored one
  std::string change;         // describes the first identity that differs; empty if none
  ranking* used = nullptr;
};

using result_key = std::tuple<std::string, std::string, int, std::vector<long long>>;

inline result_key key_of(const tuning_record& record) {
  return {record.tuner, record.gpu, record.sm_count, record.sizes};
}

// The winner, then the others by their times, then those that have none.
inline std::vector<const candidate_result*> by_rank(const tuning_record& record) {
  std::vector<const candidate_result*> all;
  all.reserve(record.candidates.size());
  for (const candidate_result& each : record.candidates) all.push_back(&each);
  const auto rank = [&](const candidate_result* each) {
    return std::tuple(each->name != record.best, !each->status.ok(), each->timing.microseconds, each);
  };
  std::sort(all.begin(), all.end(), [&](auto* a, auto* b) { return rank(a) < rank(b); });
  return all;
}

struct tuner_state {
  tuner_state(std::string its_name, key_kinds its_kinds)
      : name(std::move(its_name)), kinds(std::move(its_kinds)) {}

  // Calls read these with no lock.
  const std::string name;
  const key_kinds kinds;
  std::atomic<const candidate*> first{nullptr};
  ranking_table* tables = nullptr;
  mutable eligibility_cache eligibility;

  mutable std::mutex lock;
  tuner_settings settings;
  std::map<result_key, result_entry> results;
  std::map<std::string, std::unique_ptr<candidate>> by_name;
  std::deque<ranking_table> owned_tables;
};

inline std::string in_quotes(const std::string& name) { return joined("\"", name, "\""); }

inline std::string message_prefix(const tuner_state& tuner) {
  return joined("tuner ", in_quotes(tuner.name), ": ");
}

inline status no_candidates_error(const tuner_state& tuner) {
  return {errc::descriptor, joined(message_prefix(tuner), "it has no candidate. Add one first.").c_str()};
}

// Names are stored as JSON, and must survive the round trip.
inline void require_valid_name(const std::string& name, const char* whose) {
  if (name.empty() || as_utf8(name) != name)
    fail(errc::argument, joined("the name of a ", whose,
                                " must be text in UTF-8, and not empty: ", in_quotes(as_utf8(name))));
}

// A call, and a ranked candidate that is configured for it.
struct proposed_call {
  const ranking& ranked;
  const tune::candidate& candidate;
  planned_call call;
  const long long* key;
  std::uint64_t launch_hash;  // for eligibility_cache::key_of
};

// engine.hpp defines these.
PREFLIGHT_LOCAL bool check_eligibility(const tuner_state& tuner, const proposed_call& proposed);
PREFLIGHT_LOCAL void add_candidate(tuner_state& tuner, std::unique_ptr<candidate> added);
PREFLIGHT_LOCAL tuning run_tuner(tuner_state& tuner, const timing_method& method, cudaStream_t stream,
                                 const erased_arguments& arguments, const long long* key);
PREFLIGHT_LOCAL void save_results(tuner_state& tuner, const std::string& path);
PREFLIGHT_LOCAL std::vector<tuning> load_results(tuner_state& tuner, const std::string& path);

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
