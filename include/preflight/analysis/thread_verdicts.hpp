// What the checks of threads against each other found in one launch, as data.
#pragma once

#include <preflight/analysis/site_verdicts.hpp>

#include <optional>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The comments say what the two witnesses of a thread_verdict are.
enum class thread_mistake : std::uint8_t {
  race,                // two accesses, of which the second is no read
  lost_update,         // the same, and the first thread writes those bytes too
  unfinished_copy,     // an access, and an asynchronous copy that has not been waited for
  different_barriers,  // two threads that wait
  endless_wait,        // one that waits for `needed` threads, of which `arrived` come
  warp_deadlock,       // one that waits for lane `needed`, and that lane at a barrier of the block
  missing_lane,        // a shuffle or a vote, and the use of its result. Lane `needed` does not exist
  exited_lane,         // the same, and it has exited
  absent_lane,         // the same, and it waits elsewhere
  unwritten_read,      // a read, and the use of its value
};

enum class value_use : std::uint8_t { store, address, branch };

struct thread_verdict {
  sample_result result = sample_result::none_found;
  unknown_reason reason = unknown_reason::none;
  thread_mistake mistake = thread_mistake::race;
  value_use use = value_use::store;
  witness first{};  // only its site and array, unless it is violated. The site may then be no_site
  witness second{};
  int needed = 0;
  int arrived = 0;

  void add(const thread_verdict& found) {
    if (found.result > result) *this = found;
  }
  void add_unknown(unknown_reason why, std::uint32_t site, const array_id& array = {}) {
    if (result != sample_result::none_found) return;
    result = sample_result::unknown;
    reason = why;
    first = {{}, {}, site, array};
  }
};

inline thread_verdict violated_by(thread_mistake mistake, const witness& first, const witness& second = {}) {
  return {sample_result::violated, unknown_reason::none, mistake, value_use::store, first, second};
}

struct thread_verdicts {
  thread_verdict barriers;
  thread_verdict races;
  thread_verdict uninitialised;
  thread_verdict lockstep;  // a race through volatile within a warp, which is only a remark
  int blocks_run = 0;
  int unused_axes = 0;  // a bit for each axis along which all blocks do the same

  bool has(sample_result result) const {
    return barriers.result == result || races.result == result || uninitialised.result == result;
  }
  void add_unknown(unknown_reason why, std::uint32_t site) {
    for (thread_verdict* const each : {&barriers, &races, &uninitialised}) each->add_unknown(why, site);
  }
};

inline bool has_same_results(const thread_verdicts& a, const thread_verdicts& b) {
  const auto key_of = [](const thread_verdicts& v) {
    return std::tuple(v.barriers.result, v.races.result, v.uninitialised.result, v.lockstep.result);
  };
  return key_of(a) == key_of(b);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
