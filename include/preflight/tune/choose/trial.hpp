// One run of `tune`: each candidate is checked, compared with the first, and then raced.
#pragma once

#include <preflight/tune/choose/comparison.hpp>
#include <preflight/tune/choose/dispatch.hpp>
#include <preflight/tune/choose/new_call.hpp>
#include <preflight/tune/choose/race.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL trial {
 public:
  trial(const tuner_settings& settings, const timing_method& method, cudaStream_t stream,
        const given_arguments& arguments)
      : settings_(settings),
        arguments_(arguments),
        clock_(stream, method, arguments),
        values_(values_of(arguments, room_behind_arguments)) {
    for (const candidate* const each : settings.candidates) {
      entrant& added = entrants_.emplace_back();
      added.way = each;
      added.work.queue = [this, each](int slot) { launch_on_copy(*each, slot); };
    }
  }

  // The facts lack the tuner's name, the sizes and the identities.
  tuning_facts run(bool has_structs) {
    tuning_facts facts;
    for_each_passing("checking", [&](entrant& each) { return check(each, has_structs ? &facts : nullptr); });
    compare();
    facts.best = race().way->name;
    facts.gpu = clock_.on.device.name;
    facts.sm_count = clock_.on.device.sm_count;
    for (const entrant& each : entrants_)
      facts.candidates.push_back(
          {each.way->name,
           each.outcome,
           each.outcome.ok() ? clock_.summary(each.taken, each.work, each.wanted) : timing(),
           {}});
    report(total_steps(), "timing", {});
    return facts;
  }

 private:
  struct entrant : racer {
    const candidate* way = nullptr;
    status outcome;
    launch_effects effects;
    job work;
    batch_size wanted;
    std::optional<batch> calls;
  };

  // Each candidate is checked, compared three times, tried out, and leaves the race.
  int total_steps() const { return 6 * static_cast<int>(entrants_.size()); }

  void report(int done, const char* step, const std::string& name) const {
    if (settings_.report) settings_.report({done, total_steps(), step, name});
  }

  // A fault ends the tuning, and so does any failure of the first candidate, which the others are held to.
  template <class Step>
  void attempt(entrant& each, const Step& step) {
    try {
      each.outcome = step(each);
    } catch (const error& failure) {
      each.outcome = failure.status();
    }
    if (each.outcome.ok()) return;
    each.is_racing = false;
    const std::string name = in_quotes(each.way->name);
    if (each.outcome.code() == errc::kernel_fault) {
      const cudaError_t code = each.outcome.cuda_error();
      const std::string why =
          joined("the candidate ", name, " faulted: ", cudaGetErrorString(code), " (", cudaGetErrorName(code),
                 "). The context is lost: every CUDA call fails until the process restarts. To find the "
                 "line, build with -lineinfo and run the program under compute-sanitizer.");
      throw error(status(errc::kernel_fault, why.c_str(), code));
    }
    if (&each == &entrants_[0] || !is_own_failure(each.outcome))
      throw error(
          prefixed(joined("the first candidate, ", name, ", is the reference and must run: "), each.outcome));
  }

  template <class Step>
  void for_each_passing(const char* step_name, const Step& step) {
    for (entrant& each : entrants_) {
      const int done = steps_done_++;
      if (!each.outcome.ok()) continue;
      report(done, step_name, each.way->name);
      attempt(each, step);
    }
  }

  // Configure, the contract and the dry run. It also saves what the candidate may change besides its copies.
  status check(entrant& each, tuning_facts* with_struct_sizes) {
    values_ = values_of(arguments_, room_behind_arguments);
    launch_setup setup;
    each.way->set_up(setup, clock_.on.own.stream, values_.data());
    dry_findings found;
    run_dry({setup.plan, setup.asked, setup.slots, setup.search, nullptr, {values_.data(), nullptr}, false},
            found);
    if (!found.outcome.ok()) return found.outcome;
    const planned_call call{setup.plan, values_.data()};
    each.effects = effects_of(call);
    clock_.effects.of_launch(setup.plan.bound->function, each.effects);
    if (with_struct_sizes) {
      with_struct_sizes->struct_sizes[each.way->name] =
          struct_sizes_of(call, reference_call(*entrants_[0].way, call).call(), each.way->tuners_arguments);
    }
    return {};
  }

  void launch_on_copy(const candidate& way, int slot) {
    std::copy_n(clock_.data.arguments_in(slot), arguments_.size(), values_.begin());
    launch_setup setup;
    way.configure(setup, clock_.on.own.stream, values_.data());
    launch(setup.plan, {values_.data(), nullptr}).throw_if_failed();
  }

  void compare() {
    const launch_effects& first = entrants_[0].effects;
    comparison results(clock_, arguments_, settings_);
    clock_.data.arrange(false, 1);
    const auto hold_to_first = [&](entrant& each) {
      if (&each != &entrants_[0]) return results.judge(each.work);
      results.expect_as(each.work);
      return status();
    };
    for_each_passing("comparing", hold_to_first);
    if (entrants_.size() == 1) return static_cast<void>(steps_done_ += 2);
    const bool is_disturbed = results.disturb(first.uses);
    for_each_passing("comparing",
                     [&](entrant& each) { return is_disturbed ? hold_to_first(each) : status(); });

    // Other data than the user's is only for kernels that are safe with any.
    const varied_inputs inputs(clock_.on, clock_.data, arguments_, first.uses);
    const bool reads = !first.is_followed || std::any_of(first.uses.begin(), first.uses.end(),
                                                         [](argument_use use) { return use.may_read; });
    const bool needs_result = reads && (results.has_outputs() || settings_.ignored.empty());
    const bool was_telling = !needs_result || (results.has_shown_result() && !inputs.are_all_plain());
    const bool varies = first.takes_any_data && inputs.can_vary();
    results.use(inputs);
    for_each_passing("comparing", [&](entrant& each) {
      const bool is_varied = varies && each.effects.takes_any_data;
      const status outcome = is_varied ? hold_to_first(each) : status();
      const bool is_telling = was_telling || (is_varied && results.has_shown_result());
      return outcome.ok() && !is_telling && &each != &entrants_[0]
                 ? not_compared(inputs.are_all_plain() && !is_varied)
                 : outcome;
    });
  }

  status not_compared(bool has_plain_inputs) const {
    const std::string cause = has_plain_inputs ? "each input is the same throughout, or all zero or NaN"
                                               : joined(in_quotes(entrants_[0].way->name),
                                                        " writes only zeros, NaN or what was there");
    return {errc::argument, joined("a comparison could not show whether it is right, since ", cause,
                                   ". Tune with data like that of your real calls.")
                                .c_str()};
  }

  const entrant& race() {
    clock_.data.arrange(clock_.method.is_cold, 1);
    int slots = 1;
    for_each_passing("timing", [&](entrant& each) {
      each.wanted = clock_.try_out(each.work);
      slots = std::max(slots, each.wanted.calls());
      return status();
    });
    clock_.data.arrange(clock_.method.is_cold, slots);

    std::vector<racer*> racers;
    racers.reserve(entrants_.size());
    for (entrant& each : entrants_) racers.push_back(&each);
    const stopwatch elapsed;
    const auto is_settled = [&](const entrant& each) {
      return !each.is_racing || each.taken.is_enough(clock_.method, elapsed.seconds());
    };
    for (int round = 1; !std::all_of(entrants_.begin(), entrants_.end(), is_settled); ++round) {
      run_round();
      drop_the_slow(racers, round);
    }
    return entrants_[winner_among(racers)];
  }

  // The racers take turns, so that a change of the GPU's clock or load hits all alike.
  void run_round() {
    const auto out = std::count_if(entrants_.begin(), entrants_.end(),
                                   [](const entrant& each) { return !each.is_racing; });
    for (entrant& each : entrants_) {
      if (!each.is_racing) continue;
      report(steps_done_ + static_cast<int>(out), "timing", each.way->name);
      attempt(each, [&](entrant& racing) {
        if (!racing.calls) racing.calls.emplace(clock_.make_batch(racing.work, racing.wanted));
        racing.taken.add(racing.calls->sample());
        return status();
      });
    }
  }

  const tuner_settings& settings_;
  const given_arguments& arguments_;
  timer clock_;
  std::vector<void*> values_;
  std::deque<entrant> entrants_;
  int steps_done_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
