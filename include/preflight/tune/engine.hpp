// The part of the tuner that is compiled once: it defines what tuning.hpp and choose/state.hpp declare.
#pragma once

#if !defined(__CUDA_ARCH__)

#include <preflight/tune/choose/eligibility.hpp>
#include <preflight/tune/choose/result_validator.hpp>
#include <preflight/tune/choose/tuning_run.hpp>
#include <preflight/tune/store/file.hpp>
#include <preflight/tune/store/report.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

[[noreturn]] inline void fail_for_file(const std::string& path, const bad_file& why,
                                       const char* consequence) {
  fail(errc::argument, joined(path, " ", why.what(), ends_with(why.what(), ".") ? " " : ". ", consequence));
}

// These are weak and not inline, so that files with PREFLIGHT_SEPARATE_ENGINE can link to them.
// NOLINTBEGIN(misc-definitions-in-headers)
__attribute__((weak)) bool check_eligibility(const tuner_state& tuner, const proposed_call& proposed) {
  return decide_eligibility(tuner, proposed);
}

__attribute__((weak)) void add_candidate(tuner_state& tuner, std::unique_ptr<candidate> added) {
  require_valid_name(added->name, "candidate");
  const std::lock_guard<std::mutex> lock(tuner.lock);
  std::unique_ptr<candidate>& place = tuner.by_name[added->name];
  if (place)
    fail(errc::argument,
         joined(message_prefix(tuner), "it already has a candidate named ", in_quotes(added->name), "."));
  place = std::move(added);
  tuner.settings.candidates.push_back(place.get());
  if (tuner.settings.candidates.size() == 1) tuner.eligibility.initialise(*place);
  tuner.first = tuner.settings.candidates[0];
  if (tuner.results.empty()) return;
  result_validator validator(tuner, nullptr);
  for (auto& each : tuner.results) {
    validator.update_staleness(each.second);
    validator.publish(each.second);
  }
}

__attribute__((weak)) tuning run_tuner(tuner_state& tuner, const timing_method& method, cudaStream_t stream,
                                       const erased_arguments& arguments, const long long* key) {
  std::unique_lock<std::mutex> lock(tuner.lock);
  const tuner_settings settings = tuner.settings;
  lock.unlock();
  if (settings.candidates.empty()) throw error(no_candidates_error(tuner));
  result_entry fresh;
  tuning_record& record = fresh.record;
  try {
    record = tuning_run(settings, method, stream, arguments).run(tuner.eligibility.has_structs());
  } catch (const error& failure) {
    throw error(prefixed(message_prefix(tuner), failure.status()));
  }
  record.tuner = tuner.name;
  record.sizes.assign(key, key + tuner.kinds.size());
  fresh.is_tuned_here = true;
  fresh.validated = settings.candidates.size();

  lock.lock();
  result_validator validator(tuner, stream);
  for (std::size_t i = 0; i < settings.candidates.size(); ++i)
    record.candidates[i].identity = validator.identity_of(*settings.candidates[i], record.sizes);
  validator.insert(fresh);
  return tuning(std::move(record));
}

// A result that was only loaded replaces nothing, since another process may have saved a newer one.
__attribute__((weak)) void save_results(tuner_state& tuner, const std::string& path) {
  try {
    file_replacement file(path);
    const std::string old = file.old_text();
    stored_results stored = old.empty() ? stored_results() : stored_results(old);
    {
      const std::lock_guard<std::mutex> lock(tuner.lock);
      for (const auto& each : tuner.results) stored.put(each.second.record, each.second.is_tuned_here);
    }
    file.commit(std::move(stored).text());
  } catch (const bad_file& why) {
    fail_for_file(path, why, "Nothing was saved.");
  }
}

__attribute__((weak)) std::vector<tuning> load_results(tuner_state& tuner, const std::string& path) {
  std::vector<result_entry> found;
  try {
    const std::string text = read_results_file(path);
    if (text.empty()) throw bad_file("is empty");
    for (tuning_record& each : stored_results(text).of_tuner(tuner.name))
      found.emplace_back().record = std::move(each);
  } catch (const bad_file& why) {
    fail_for_file(path, why, "Nothing was loaded.");
  }
  const std::lock_guard<std::mutex> lock(tuner.lock);
  result_validator validator(tuner, nullptr);
  std::vector<tuning> loaded;
  for (result_entry& each : found) {
    validator.update_staleness(each);
    loaded.emplace_back(each.record);
  }
  for (result_entry& each : found) validator.insert(std::move(each));
  return loaded;
}

__attribute__((weak)) std::string table_of(const tuning_record& record) { return text_table(record); }

__attribute__((weak)) void write_page(const std::string& path, const std::vector<const tuning_record*>& all) {
  std::string page = html_start("preflight tuning");
  for (const tuning_record* const each : all) page += html_section(*each);
  if (const int failure = write_file(path, page + "</body></html>\n"))
    fail(errc::argument, joined(path, " cannot be written: ", std::generic_category().message(failure), "."));
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune

#endif
