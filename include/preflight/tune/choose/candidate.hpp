// One candidate of a tuner: a descriptor, and a function from a call's arguments to its launch options.
#pragma once

#include <preflight/launch/attributes.hpp>
#include <preflight/launch/enqueue.hpp>
#include <preflight/tune/measure/workload.hpp>

#include <string>
#include <tuple>
#include <utility>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int max_extra_arguments = 8;

// The most arguments that a candidate appends to a call's: its extra ones, and its shared spans.
inline constexpr int max_appended_arguments = max_extra_arguments + max_shared_arrays;

template <class... Extra, class... Arguments, std::size_t... Index>
type_list<Arguments..., argument<sizeof...(Arguments) + Index + 1, Extra>...> followed_by(
    type_list<Arguments...>, std::index_sequence<Index...>);

// The state that `configure` builds for a launch, without types.
struct launch_setup {
  prepared_launch plan;
  request asked;
  block_search search = nullptr;
  span_slot slots[max_shared_arrays];
};

class candidate {
 public:
  candidate(std::string its_name, kernel_state* its_kernel, const description& its_description,
            int its_argument_count, call_site its_site)
      : name(std::move(its_name)),
        kernel(its_kernel),
        described(its_description),
        tuner_argument_count(its_argument_count),
        site(its_site) {}
  candidate(const candidate&) = delete;
  candidate& operator=(const candidate&) = delete;
  virtual ~candidate() = default;

  const std::string name;
  kernel_state* const kernel;
  const description& described;
  const int tuner_argument_count;  // these come before its extra arguments
  const call_site site;

  // The bytes of the extra arguments, for the identity. Structs with padding or floats are left out, since
  // equal values of them may differ in bytes.
  virtual std::string extra_argument_bytes() const = 0;

  // Calls the options function. `values` needs room for max_appended_arguments more.
  PREFLIGHT_INLINE void apply_options(launch_setup& setup, cudaStream_t stream, void** values) const {
    setup.plan.stream = stream;
    setup.plan.kernel = kernel;
    setup.plan.described = &described;
    setup.asked.site = site;
    call_options_function(setup, values);
    for (int i = 0; i < described.span_count; ++i)
      values[described.parameter_count - described.span_count + i] = setup.slots + i;
  }

  // Calls apply_options, and checks the launch as `configure` does. False if it is refused.
  PREFLIGHT_INLINE bool configure(launch_setup& setup, cudaStream_t stream, void** values) const {
    apply_options(setup, stream, values);
    if (PREFLIGHT_LIKELY(setup.plan.refusal.ok()))
      prepare(setup.plan, setup.asked, setup.slots, setup.search);
    return setup.plan.bound != nullptr;
  }

 private:
  virtual void call_options_function(launch_setup& setup, void** values) const = 0;
};

template <class Descriptor, class Configurable, class MakeOptions, class Arguments, class... Extra>
class typed_candidate;

template <class Descriptor, class Configurable, class MakeOptions, int... Position, class... Parameters,
          class... Extra>
class typed_candidate<Descriptor, Configurable, MakeOptions, type_list<argument<Position, Parameters>...>,
                      Extra...>
    final : public candidate {
 public:
  typed_candidate(std::string its_name, kernel_state* its_kernel, const Descriptor& descriptor,
                  MakeOptions make_options, std::tuple<Extra...> extra, call_site its_site)
      : candidate(std::move(its_name), its_kernel, Configurable::described_type::value, sizeof...(Parameters),
                  its_site),
        descriptor_(descriptor),
        make_options_(std::move(make_options)),
        extra_(std::move(extra)) {}

  std::string extra_argument_bytes() const override {
    std::string bytes;
    [[maybe_unused]] const auto add = [&](const auto& value) {
      using type = std::decay_t<decltype(value)>;
      if (std::is_arithmetic_v<type> || std::has_unique_object_representations_v<type>)
        bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
    };
    std::apply([&](const Extra&... each) { (add(each), ...); }, extra_);
    return bytes;
  }

 private:
  void call_options_function(launch_setup& setup, void** values) const override {
    [[maybe_unused]] void** next = values + sizeof...(Parameters);
    std::apply([&](const Extra&... each) { ((*next++ = const_cast<Extra*>(&each)), ...); }, extra_);
    const auto options = make_options_(value_at<Parameters>(values[Position - 1])...);
    using options_type = std::decay_t<decltype(options)>;
    using flat = flat_options<options_type>;
    if constexpr (option_checker<typename Configurable::described_type, typename Configurable::sized_elements,
                                 false, flat>::passes()) {
      static_assert(
          !has_stream(flat{}),
          "preflight: a candidate's options name a stream, but each call has its own. Leave it out, "
          "and call tuner.on(stream).");
      option_handler<options_type>::apply(setup.asked, options);
      setup.plan.site = setup.asked.site;
      setup.search = block_search_for(flat{});
      if constexpr (plan_maker::has_attributes(flat{})) apply_attributes(setup.plan, setup.asked);
    }
  }

  template <class... Options>
  static constexpr bool has_stream(type_list<Options...> /*options*/) {
    return (is_stream<Options> || ...);
  }

  Descriptor descriptor_;  // keeps a loaded kernel's library alive
  MakeOptions make_options_;
  std::tuple<Extra...> extra_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
