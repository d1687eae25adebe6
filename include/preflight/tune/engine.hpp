// Defines what tuning.hpp and choose/state.hpp declare: all of a tuner but its calls.
#pragma once

#if !defined(__CUDA_ARCH__)

#include <preflight/tune/choose/new_call.hpp>
#include <preflight/tune/choose/review.hpp>
#include <preflight/tune/choose/trial.hpp>
#include <preflight/tune/store/file.hpp>
#include <preflight/tune/store/report.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

[[noreturn]] inline void fail_for_file(const std::string& path, const bad_file& why,
                                       const char* consequence) {
  fail(errc::argument, joined(path, " ", why.what(), ends_with(why.what(), ".") ? " " : ". ", consequence));
}

// Weak rather than inline, so that they are there for files with PREFLIGHT_SEPARATE_ENGINE.
// NOLINTBEGIN(misc-definitions-in-headers)
__attribute__((weak)) bool admits_anew(const tuner_state& tuner, const proposed_call& proposed) {
  return judge_new_call(tuner, proposed);
}

__attribute__((weak)) void add_candidate(tuner_state& tuner, std::unique_ptr<candidate> added) {
  require_sound_name(added->name, "candidate");
  const std::lock_guard<std::mutex> lock(tuner.lock);
  std::unique_ptr<candidate>& place = tuner.by_name[added->name];
  if (place)
    fail(errc::argument,
         joined(heading_of(tuner), "it already has a candidate named ", in_quotes(added->name), "."));
  place = std::move(added);
  tuner.settings.candidates.push_back(place.get());
  if (tuner.settings.candidates.size() == 1) tuner.admitted.set_up(*place);
  tuner.first = tuner.settings.candidates[0];
  if (tuner.results.empty()) return;
  reviewer review(tuner, nullptr);
  for (auto& each : tuner.results) {
    review.judge(each.second);
    review.publish(each.second);
  }
}

__attribute__((weak)) tuning run_tuner(tuner_state& tuner, const timing_method& method, cudaStream_t stream,
                                       const given_arguments& arguments, const long long* key) {
  std::unique_lock<std::mutex> lock(tuner.lock);
  const tuner_settings settings = tuner.settings;
  lock.unlock();
  if (settings.candidates.empty()) throw error(without_candidates(tuner));
  kept_result fresh;
  tuning_facts& facts = fresh.facts;
  try {
    facts = trial(settings, method, stream, arguments).run(tuner.admitted.has_structs());
  } catch (const error& failure) {
    throw error(prefixed(heading_of(tuner), failure.status()));
  }
  facts.tuner = tuner.name;
  facts.sizes.assign(key, key + tuner.kinds.size());
  fresh.is_tuned_here = true;
  fresh.compared = settings.candidates.size();

  lock.lock();
  reviewer review(tuner, stream);
  for (std::size_t i = 0; i < settings.candidates.size(); ++i)
    facts.candidates[i].identity = review.identity_of(*settings.candidates[i], facts.sizes);
  review.keep(fresh);
  return tuning(std::move(facts));
}

// A result that was only loaded may be older than the one that another process has saved since.
__attribute__((weak)) void save_results(tuner_state& tuner, const std::string& path) {
  try {
    file_replacement file(path);
    const std::string old = file.old_text();
    stored_results stored = old.empty() ? stored_results() : stored_results(old);
    {
      const std::lock_guard<std::mutex> lock(tuner.lock);
      for (const auto& each : tuner.results) stored.put(each.second.facts, each.second.is_tuned_here);
    }
    file.commit(std::move(stored).text());
  } catch (const bad_file& why) {
    fail_for_file(path, why, "Nothing was saved.");
  }
}

__attribute__((weak)) std::vector<tuning> load_results(tuner_state& tuner, const std::string& path) {
  std::vector<kept_result> found;
  try {
    const std::string text = read_results_file(path);
    if (text.empty()) throw bad_file("is empty");
    for (tuning_facts& each : stored_results(text).of_tuner(tuner.name))
      found.emplace_back().facts = std::move(each);
  } catch (const bad_file& why) {
    fail_for_file(path, why, "Nothing was loaded.");
  }
  const std::lock_guard<std::mutex> lock(tuner.lock);
  reviewer review(tuner, nullptr);
  std::vector<tuning> loaded;
  for (kept_result& each : found) {
    review.judge(each);
    loaded.emplace_back(each.facts);
  }
  for (kept_result& each : found) review.keep(std::move(each));
  return loaded;
}

__attribute__((weak)) std::string table_of(const tuning_facts& facts) { return text_table(facts); }

__attribute__((weak)) void write_page(const std::string& path, const std::vector<const tuning_facts*>& all) {
  std::string page = html_start("preflight tuning");
  for (const tuning_facts* const each : all) page += html_section(*each);
  if (const int failure = write_file(path, page + "</body></html>\n"))
    fail(errc::argument, joined(path, " cannot be written: ", std::generic_category().message(failure), "."));
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune

#endif
