// One run of `tune`: each candidate is checked, compared with the first, and timed.
#pragma once

#include <preflight/tune/choose/comparison.hpp>
#include <preflight/tune/choose/dispatch.hpp>
#include <preflight/tune/choose/eligibility.hpp>
#include <preflight/tune/choose/pruning.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL tuning_run {
 public:
  tuning_run(const tuner_settings& settings, const timing_method& method, cudaStream_t stream,
             const erased_arguments& arguments)
      : settings_(settings),
        arguments_(arguments),
        timer_(stream, method, arguments),
        values_(values_of(arguments, max_appended_arguments)) {
    for (const candidate* const each : settings.candidates) {
      candidate_state& added = candidates_.emplace_back();
      added.candidate = each;
      added.work.enqueue = [this, each](int slot) { launch_on_copy(*each, slot, false); };
    }
  }

  // The caller fills in the tuner's name, the sizes and the identities.
  tuning_record run(bool has_structs) {
    if (the_modes().check)
      guard_failure(" That was an earlier launch, and nothing was tuned.").throw_if_failed();
    was_refused_for_earlier_launch() = false;
    tuning_record record;
    for_each_passing("checking",
                     [&](candidate_state& each) { return check(each, has_structs ? &record : nullptr); });
    compare();
    record.best = time_candidates().candidate->name;
    record.gpu = timer_.gpu.device.name;
    record.sm_count = timer_.gpu.device.sm_count;
    for (const candidate_state& each : candidates_)
      record.candidates.push_back(
          {each.candidate->name,
           each.outcome,
           each.outcome.ok() ? timer_.summary(each.taken, each.work, each.size) : timing(),
           {}});
    report(total_steps(), "timing", {});
    return record;
  }

 private:
  struct candidate_state : timed_candidate {
    const tune::candidate* candidate = nullptr;
    status outcome;
    launch_effects effects;
    timed_call work;
    batch_size size;
    std::optional<batch> calls;
  };

  // Each candidate has one check, three comparisons, one calibration, and its timing.
  int total_steps() const { return 6 * static_cast<int>(candidates_.size()); }

  void report(int done, const char* step, const std::string& name) const {
    if (settings_.report) settings_.report({done, total_steps(), step, name});
  }

  // Records a step's failure. A fault ends the tuning, and so does any failure of the reference.
  template <class Step>
  void attempt(candidate_state& each, const Step& step) {
    try {
      each.outcome = step(each);
    } catch (const error& failure) {
      each.outcome = failure.status();
    }
    if (each.outcome.ok()) return;
    each.is_active = false;
    const std::string name = in_quotes(each.candidate->name);
    if (each.outcome.code() == errc::kernel_fault) {
      const cudaError_t code = each.outcome.cuda_error();
      fail(
          errc::kernel_fault,
          joined("the candidate ", name, " faulted: ", cudaGetErrorString(code), " (", cudaGetErrorName(code),
                 "). The context is lost: every CUDA call fails until the process restarts. To find the "
                 "line, build with -lineinfo and run the program under compute-sanitizer."),
          code);
    }
    if (&each == &candidates_[0] || !is_candidate_specific(each.outcome))
      throw error(
          prefixed(joined("the first candidate, ", name, ", is the reference and must run: "), each.outcome));
  }

  template <class Step>
  void for_each_passing(const char* step_name, const Step& step) {
    for (candidate_state& each : candidates_) {
      const int done = steps_done_++;
      if (!each.outcome.ok()) continue;
      report(done, step_name, each.candidate->name);
      attempt(each, step);
    }
  }

  // Checks the launch rules and the contract, and dry-runs the launch. It also saves any memory that the
  // candidate may change outside its copies.
  status check(candidate_state& each, tuning_record* with_struct_sizes) {
    values_ = values_of(arguments_, max_appended_arguments);
    launch_setup setup;
    each.candidate->apply_options(setup, timer_.gpu.helpers.stream, values_.data());
    dry_result found;
    run_dry({setup.plan, setup.asked, setup.slots, setup.search, nullptr, {values_.data(), nullptr}, false},
            found);
    if (!found.outcome.ok()) return found.outcome;
    const planned_call call{setup.plan, values_.data()};
    const reference_call reference(*candidates_[0].candidate, call);
    if (&each != &candidates_[0]) {
      const unwritten_byte left =
          left_unwritten(call, reference.call(), each.candidate->tuner_argument_count, settings_.ignored);
      if (left.argument >= 0)
        return writes_less(left, setup.plan.described->parameters[left.argument].element);
    }
    each.effects = effects_of(call);
    timer_.effects.scan_launch(setup.plan.bound->function, each.effects);
    if (with_struct_sizes) {
      with_struct_sizes->struct_sizes[each.candidate->name] =
          struct_sizes_of(call, reference.call(), each.candidate->tuner_argument_count);
    }
    return {};
  }

  // A comparison would miss this where the old contents happen to be right.
  status writes_less(const unwritten_byte& left, const element_type& element) const {
    return {errc::descriptor,
            joined("it skips a write: no thread writes ", element.name ? "element " : "byte ",
                   left.offset / element.bytes, " of argument ", left.argument + 1, ", which ",
                   in_quotes(candidates_[0].candidate->name),
                   " writes. Check its grid, and its kernel's guard and stride.")
                .c_str()};
  }

  void launch_on_copy(const candidate& candidate, int slot, bool is_guarded) {
    std::copy_n(timer_.data.arguments_in(slot), arguments_.size(), values_.begin());
    launch_setup setup;
    candidate.configure(setup, timer_.gpu.helpers.stream, values_.data());
    (is_guarded ? launch_with_guards({setup.plan, values_.data()}, this)
                : launch(setup.plan, {values_.data(), nullptr}))
        .throw_if_failed();
  }

  void compare() {
    const launch_effects& first = candidates_[0].effects;
    output_comparison results(timer_, arguments_, settings_);
    timer_.data.allocate(false, 1);
    // Changed data may send even the reference astray, as when an output holds a count. That pass is then
    // void.
    bool is_users_data = true;
    bool is_void = false;
    const auto run_and_compare = [&](candidate_state& each) {
      const bool is_reference = &each == &candidates_[0];
      if (is_void && !is_reference) return status();
      results.run([&] { launch_on_copy(*each.candidate, 0, true); });
      const status stopped = guard_faults_of(this);
      is_void = is_reference && !is_users_data && !stopped.ok();
      if (!stopped.ok()) return is_void ? status() : stopped;
      if (is_reference) results.record_reference();
      return is_reference ? status() : results.compare_with_reference();
    };
    for_each_passing("comparing", run_and_compare);
    is_users_data = false;
    if (candidates_.size() == 1) return static_cast<void>(steps_done_ += 2);  // nothing to compare
    const bool is_perturbed = results.perturb(first.uses);
    for_each_passing("comparing",
                     [&](candidate_state& each) { return is_perturbed ? run_and_compare(each) : status(); });

    // Inputs are varied only for kernels that the dry run shows to be safe with any data.
    const varied_inputs inputs(timer_.gpu, timer_.data, arguments_, first.uses);
    const bool reads = !first.is_analysed || std::any_of(first.uses.begin(), first.uses.end(),
                                                         [](argument_use use) { return use.may_read; });
    const bool needs_result = reads && (results.has_outputs() || settings_.ignored.empty());
    const bool was_conclusive =
        !needs_result || (results.has_nontrivial_output() && !inputs.are_all_degenerate());
    const bool varies = first.takes_any_data && inputs.can_vary();
    results.use(inputs);
    for_each_passing("comparing", [&](candidate_state& each) {
      const bool is_varied = varies && each.effects.takes_any_data;
      const status outcome = is_varied ? run_and_compare(each) : status();
      const bool is_conclusive = was_conclusive || (is_varied && results.has_nontrivial_output());
      return outcome.ok() && !is_conclusive && &each != &candidates_[0]
                 ? inconclusive(inputs.are_all_degenerate() && !is_varied)
                 : outcome;
    });
  }

  status inconclusive(bool has_degenerate_inputs) const {
    const std::string cause = has_degenerate_inputs ? "each input is constant, or all zero or NaN"
                                                    : joined(in_quotes(candidates_[0].candidate->name),
                                                             " writes only zeros, NaN or what was there");
    return {errc::argument, joined("a comparison could not show whether it is right, since ", cause,
                                   ". Tune with data like that of your real calls.")
                                .c_str()};
  }

  const candidate_state& time_candidates() {
    timer_.data.allocate(timer_.method.is_cold, 1);
    int slots = 1;
    for_each_passing("timing", [&](candidate_state& each) {
      each.size = timer_.calibrate(each.work);
      slots = std::max(slots, each.size.calls());
      return status();
    });
    timer_.data.allocate(timer_.method.is_cold, slots);

    std::vector<timed_candidate*> all;
    all.reserve(candidates_.size());
    for (candidate_state& each : candidates_) all.push_back(&each);
    const stopwatch elapsed;
    const auto is_settled = [&](const candidate_state& each) {
      return !each.is_active || each.taken.is_enough(timer_.method, elapsed.seconds());
    };
    for (int round = 1; !std::all_of(candidates_.begin(), candidates_.end(), is_settled); ++round) {
      run_round();
      prune_slow_candidates(all, round);
    }
    return candidates_[select_winner(all)];
  }

  // Samples are interleaved, so that drift in the GPU's clock or load affects all candidates alike.
  void run_round() {
    const auto pruned = std::count_if(candidates_.begin(), candidates_.end(),
                                      [](const candidate_state& each) { return !each.is_active; });
    for (candidate_state& each : candidates_) {
      if (!each.is_active) continue;
      report(steps_done_ + static_cast<int>(pruned), "timing", each.candidate->name);
      attempt(each, [&](candidate_state& active) {
        if (!active.calls) active.calls.emplace(timer_.make_batch(active.work, active.size));
        active.taken.add(active.calls->sample());
        return status();
      });
    }
  }

  const tuner_settings& settings_;
  const erased_arguments& arguments_;
  timer timer_;
  std::vector<void*> values_;
  std::deque<candidate_state> candidates_;
  int steps_done_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
