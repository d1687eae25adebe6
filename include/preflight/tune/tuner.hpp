// pf::tuner: picks the fastest of several launches, and remembers it.
#pragma once

#include <preflight/tune/choose/calls.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Several ways to make one call. `tune` finds the fastest that is right, and calls then launch it. Any
/// thread may use any member at any time.
template <class Signature>
class tuner : public detail::tune::tuner_calls<false, detail::tune::arguments_for<Signature>> {
  using parameters = detail::tune::arguments_for<Signature>;
  using calls = detail::tune::tuner_calls<false, parameters>;
  using state = detail::tune::tuner_state;

 public:
  /// The name tells its results from those of other tuners in a file.
  explicit tuner(std::string name) : tuner(std::make_unique<state>(std::move(name), calls::kinds_of_key())) {}

  /// Adds a pf::kernel or a pf::kernel_ref with the tuner's parameters, and any shared spans. `make_options`
  /// takes the arguments of each call, and returns its pf::options. The first candidate is the default, and
  /// the reference for the others' results. Throws pf::error if the name is taken.
  template <class Descriptor, class Configurable, class MakeOptions>
  tuner& add(std::string name, const detail::kernel_handle<Descriptor, Configurable>& descriptor,
             MakeOptions make_options, call_site at = {}) {
    return add(std::move(name), descriptor, std::move(make_options), std::tuple<>(), at);
  }

  /// The same for a kernel that has parameters of its own after the tuner's, such as a tile's size. `own` has
  /// their values, which are the same in every call.
  template <class Descriptor, class Configurable, class MakeOptions, class... Own>
  tuner& add(std::string name, const detail::kernel_handle<Descriptor, Configurable>& descriptor,
             MakeOptions make_options, std::tuple<Own...> own, call_site at = {}) {
    using kernel_parameters =
        decltype(detail::tune::arguments_of(std::declval<const typename Configurable::plan_type&>()));
    using given =
        decltype(detail::tune::followed_by<Own...>(parameters{}, std::index_sequence_for<Own...>{}));
    if constexpr (!std::is_same_v<kernel_parameters, given>) {
      static_assert(!Configurable::is_valid,
                    "preflight: a candidate's kernel must have exactly the tuner's parameters, then those of "
                    "its std::tuple if it is given one, and then any shared spans.");
    } else if constexpr ((std::is_pointer_v<Own> || ...) ||
                         sizeof...(Own) > detail::tune::most_own_arguments) {
      static_assert(sizeof(MakeOptions) == 0,
                    "preflight: a candidate has at most 8 values of its own, and no pointer, whose memory "
                    "would not be copied. Make a pointer one of the tuner's parameters.");
    } else if constexpr (!detail::tune::makes_options<MakeOptions>(parameters{})) {
      static_assert(
          sizeof(MakeOptions) == 0,
          "preflight: a candidate needs a function that takes each of the tuner's arguments, is not "
          "mutable, and returns pf::options(...).");
    } else if constexpr (Configurable::is_valid) {
      using typed = detail::tune::typed_candidate<Descriptor, Configurable, MakeOptions, parameters, Own...>;
      detail::tune::add_candidate(
          *owned_, std::make_unique<typed>(std::move(name), detail::descriptor_access::state_of(descriptor),
                                           static_cast<const Descriptor&>(descriptor),
                                           std::move(make_options), std::move(own), at));
    }
    return *this;
  }

  /// Lets an element differ from the reference's by `absolute`, plus `relative` times its own size or the
  /// buffer's typical one. A struct or void is compared byte for byte, unless `Number` says what it is made
  /// of.
  template <class Element, class Number = Element>
  tuner& tolerance(double relative, double absolute = 0) {
    constexpr detail::tune::number_format format = detail::tune::format_of<Number>();
    static_assert(format.kind != detail::tune::number_kind::raw,
                  "preflight: a tolerance is for numbers. Say what this type is made of, as in "
                  "tolerance<particle, float>(1e-4).");
    if (!detail::is_finite(relative) || relative < 0 || !detail::is_finite(absolute) || absolute < 0)
      detail::tune::fail(errc::argument, heading_of(*owned_) + "a tolerance must be finite, and 0 or more.");
    const std::lock_guard<std::mutex> lock(owned_->lock);
    auto& rules = owned_->settings.tolerances;
    rules.insert(rules.begin(), {detail::element_of<Element>().name, format,
                                 detail::is_number<std::remove_cv_t<Element>>, relative, absolute});
    return *this;
  }

  /// Leaves an argument, counted from 1, out of the comparison: a workspace that candidates use as they like.
  tuner& ignore(int argument) {
    if (argument < 1 || argument > static_cast<int>(parameters::size))
      detail::tune::fail(errc::argument, detail::joined(heading_of(*owned_), "it has no argument ", argument,
                                                        ". They count from 1."));
    const std::lock_guard<std::mutex> lock(owned_->lock);
    owned_->settings.ignored.push_back(argument);
    return *this;
  }

  /// `tune` calls this before each of its steps. If it throws, tuning ends and nothing is kept.
  tuner& on_progress(std::function<void(const progress&)> report) {
    const std::lock_guard<std::mutex> lock(owned_->lock);
    owned_->settings.report = std::move(report);
    return *this;
  }

  /// Every result that was tuned or loaded, stale ones too.
  std::vector<tuning> results() const {
    const std::lock_guard<std::mutex> lock(owned_->lock);
    std::vector<tuning> all;
    for (const auto& each : owned_->results) all.emplace_back(each.second.facts);
    return all;
  }

  /// Adds the results to a JSON file, and keeps the others that it holds. Throws pf::error, and then changes
  /// nothing.
  void save(const std::string& path) const { detail::tune::save_results(*owned_, path); }

  /// Takes this tuner's results from a file, and returns them, each marked if it is stale. Throws pf::error,
  /// and then changes nothing.
  std::vector<tuning> load(const std::string& path) { return detail::tune::load_results(*owned_, path); }

 private:
  explicit tuner(std::unique_ptr<state> made) : calls(made.get(), nullptr), owned_(std::move(made)) {
    detail::tune::require_sound_name(owned_->name, "tuner");
  }

  std::unique_ptr<state> owned_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
