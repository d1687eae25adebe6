// All that a tuner holds, without its types.
#pragma once

#include <preflight/tune/choose/admissions.hpp>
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
  bool is_for_every_element = false;  // of that format, as float's is for float4
  double relative = 0;
  double absolute = 0;
};

// What `tune` takes a copy of, so that it holds no lock while it runs.
struct tuner_settings {
  std::vector<const candidate*> candidates;
  std::vector<tolerance_rule> tolerances;  // the latest first
  std::vector<int> ignored;                // arguments, from 1
  std::function<void(const progress&)> report;
};

struct kept_result {
  tuning_facts facts;
  bool is_tuned_here = false;
  std::size_t compared = 0;  // how many of the tuner's candidates were held against the stored identities
  std::string change;        // the first identity found to differ, in words; empty if none
  ranking* used = nullptr;
};

using result_key = std::tuple<std::string, std::string, int, std::vector<long long>>;

inline result_key key_of(const tuning_facts& facts) {
  return {facts.tuner, facts.gpu, facts.sm_count, facts.sizes};
}

// The winner, then the others by their times, then those that have none.
inline std::vector<const candidate_result*> by_rank(const tuning_facts& facts) {
  std::vector<const candidate_result*> all;
  all.reserve(facts.candidates.size());
  for (const candidate_result& each : facts.candidates) all.push_back(&each);
  const auto rank = [&](const candidate_result* each) {
    return std::tuple(each->name != facts.best, !each->status.ok(), each->timing.microseconds, each);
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
  shelf* shelves = nullptr;
  mutable admissions admitted;

  mutable std::mutex lock;
  tuner_settings settings;
  std::map<result_key, kept_result> results;
  std::map<std::string, std::unique_ptr<candidate>> by_name;
  std::deque<shelf> owned_shelves;
};

inline std::string in_quotes(const std::string& name) { return joined("\"", name, "\""); }

inline std::string heading_of(const tuner_state& tuner) {
  return joined("tuner ", in_quotes(tuner.name), ": ");
}

inline status without_candidates(const tuner_state& tuner) {
  return {errc::descriptor, joined(heading_of(tuner), "it has no candidate. Add one first.").c_str()};
}

// A name is kept in a file, and must come back as it was.
inline void require_sound_name(const std::string& name, const char* whose) {
  if (name.empty() || as_utf8(name) != name)
    fail(errc::argument, joined("the name of a ", whose,
                                " must be text in UTF-8, and not empty: ", in_quotes(as_utf8(name))));
}

// A call, with a candidate of a ranking configured for it.
struct proposed_call {
  const ranking& ranked;
  const candidate& way;
  planned_call call;
  const long long* key;
  std::uint64_t shapes;  // the `rest` of admissions::key_of
};

// engine.hpp defines these.
PREFLIGHT_LOCAL bool admits_anew(const tuner_state& tuner, const proposed_call& proposed);
PREFLIGHT_LOCAL void add_candidate(tuner_state& tuner, std::unique_ptr<candidate> added);
PREFLIGHT_LOCAL tuning run_tuner(tuner_state& tuner, const timing_method& method, cudaStream_t stream,
                                 const given_arguments& arguments, const long long* key);
PREFLIGHT_LOCAL void save_results(tuner_state& tuner, const std::string& path);
PREFLIGHT_LOCAL std::vector<tuning> load_results(tuner_state& tuner, const std::string& path);

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
