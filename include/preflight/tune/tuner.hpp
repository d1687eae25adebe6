// pf::tuner: an autotuner that picks the fastest of several launches, and remembers it.
#pragma once

#include <preflight/tune/choose/calls.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// A set of candidate launches with one signature. `tune` finds the fastest whose results are right, and
/// calls then launch it. choose/calls.hpp has `tune`, `operator()`, `try_launch`, `choice` and `on`.
///
///     pf::tuner<void(float*, int)> tuner("scale");
///     for (int threads : {128, 256})
///       tuner.add(std::to_string(threads), pf::kernel<scale>{},
///                 [=](float*, int n) { return pf::options(pf::cover(n), pf::block(threads)); });
///     tuner.tune(pf::buffer(data, n), n);
///     tuner(data, n);
///
/// All members are thread-safe. Those below wait only for the tuner's lock, unless they say more.
template <class Signature>
class tuner : public detail::tune::tuner_calls<false, detail::tune::arguments_for<Signature>> {
  using parameters = detail::tune::arguments_for<Signature>;
  using calls = detail::tune::tuner_calls<false, parameters>;
  using state = detail::tune::tuner_state;

 public:
  /// `name` identifies this tuner's results in a file. Throws pf::error if it is empty or not UTF-8.
  explicit tuner(std::string name) : tuner(std::make_unique<state>(std::move(name), calls::kinds_of_key())) {}

  /// Adds a pf::kernel or a pf::kernel_ref that has the tuner's parameters, and then any shared spans.
  /// `make_options` takes a call's arguments and returns its pf::options. The first candidate is the default,
  /// and the reference for the others' results. Throws pf::error if the name is taken, empty or not UTF-8. If
  /// the tuner has results already, this validates them again, which may load the kernel as `load` does.
  template <class Descriptor, class Configurable, class MakeOptions>
  tuner& add(std::string name, const detail::kernel_handle<Descriptor, Configurable>& descriptor,
             MakeOptions make_options, call_site at = {}) {
    return add(std::move(name), descriptor, std::move(make_options), std::tuple<>(), at);
  }

  /// The same for a kernel with extra parameters after the tuner's, such as a tile size. Every call passes it
  /// the values in `extra`.
  template <class Descriptor, class Configurable, class MakeOptions, class... Extra>
  tuner& add(std::string name, const detail::kernel_handle<Descriptor, Configurable>& descriptor,
             MakeOptions make_options, std::tuple<Extra...> extra, call_site at = {}) {
    using kernel_parameters =
        decltype(detail::tune::arguments_of(std::declval<const typename Configurable::plan_type&>()));
    using given =
        decltype(detail::tune::followed_by<Extra...>(parameters{}, std::index_sequence_for<Extra...>{}));
    if constexpr (!std::is_same_v<kernel_parameters, given>) {
      static_assert(!Configurable::is_valid,
                    "preflight: a candidate's kernel must have exactly the tuner's parameters, then those of "
                    "its std::tuple if it is given one, and then any shared spans.");
    } else if constexpr ((std::is_pointer_v<Extra> || ...) ||
                         sizeof...(Extra) > detail::tune::max_extra_arguments) {
      static_assert(sizeof(MakeOptions) == 0,
                    "preflight: a candidate has at most 8 values of its own, and no pointer, whose memory "
                    "would not be copied. Make a pointer one of the tuner's parameters.");
    } else if constexpr (!detail::tune::makes_options<MakeOptions>(parameters{})) {
      static_assert(
          sizeof(MakeOptions) == 0,
          "preflight: a candidate needs a function that takes each of the tuner's arguments, is not "
          "mutable, and returns pf::options(...).");
    } else if constexpr (Configurable::is_valid) {
      using typed =
          detail::tune::typed_candidate<Descriptor, Configurable, MakeOptions, parameters, Extra...>;
      detail::tune::add_candidate(
          *owned_, std::make_unique<typed>(std::move(name), detail::descriptor_access::state_of(descriptor),
                                           static_cast<const Descriptor&>(descriptor),
                                           std::move(make_options), std::move(extra), at));
    }
    return *this;
  }

  /// Lets an element differ from the reference's by `absolute`, plus `relative` times the larger of its
  /// magnitude and the buffer's typical one. A struct or void is compared byte for byte, unless `Number` says
  /// what it is made of. Throws pf::error if a tolerance is negative or not finite.
  template <class Element, class Number = Element>
  tuner& tolerance(double relative, double absolute = 0) {
    constexpr detail::tune::number_format format = detail::tune::format_of<Number>();
    static_assert(format.kind != detail::tune::number_kind::raw,
                  "preflight: a tolerance is for numbers. Say what this type is made of, as in "
                  "tolerance<particle, float>(1e-4).");
    if (!detail::is_finite(relative) || relative < 0 || !detail::is_finite(absolute) || absolute < 0)
      detail::tune::fail(errc::argument,
                         message_prefix(*owned_) + "a tolerance must be finite, and 0 or more.");
    const std::lock_guard<std::mutex> lock(owned_->lock);
    auto& rules = owned_->settings.tolerances;
    rules.insert(rules.begin(), {detail::element_of<Element>().name, format,
                                 detail::is_number<std::remove_cv_t<Element>>, relative, absolute});
    return *this;
  }

  /// Excludes an argument, counted from 1, from the comparison, such as a workspace. Throws pf::error if
  /// there is no such argument.
  tuner& ignore(int argument) {
    if (argument < 1 || argument > static_cast<int>(parameters::size))
      detail::tune::fail(errc::argument, detail::joined(message_prefix(*owned_), "it has no argument ",
                                                        argument, ". They count from 1."));
    const std::lock_guard<std::mutex> lock(owned_->lock);
    owned_->settings.ignored.push_back(argument);
    return *this;
  }

  /// Sets a callback that `tune` runs before each step. If the callback throws, tuning ends and nothing is
  /// kept. This function never throws.
  tuner& on_progress(std::function<void(const progress&)> report) {
    const std::lock_guard<std::mutex> lock(owned_->lock);
    owned_->settings.report = std::move(report);
    return *this;
  }

  /// Every result that was tuned or loaded, including stale ones. Never throws.
  std::vector<tuning> results() const {
    const std::lock_guard<std::mutex> lock(owned_->lock);
    std::vector<tuning> all;
    for (const auto& each : owned_->results) all.emplace_back(each.second.record);
    return all;
  }

  /// Merges the results into a JSON file. Waits for any other save of that file, and for the disk. Throws
  /// pf::error, and changes nothing, if the file cannot be written or is not a valid tuning file.
  void save(const std::string& path) const { detail::tune::save_results(*owned_, path); }

  /// Loads this tuner's results from a file, and returns them with the stale ones marked. Waits for the file,
  /// and for CUDA to load the candidates' kernels, whose code it hashes. Throws pf::error, and changes
  /// nothing, if the file cannot be read or is not a valid tuning file.
  std::vector<tuning> load(const std::string& path) { return detail::tune::load_results(*owned_, path); }

 private:
  explicit tuner(std::unique_ptr<state> made) : calls(made.get(), nullptr), owned_(std::move(made)) {
    detail::tune::require_valid_name(owned_->name, "tuner");
  }

  std::unique_ptr<state> owned_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
