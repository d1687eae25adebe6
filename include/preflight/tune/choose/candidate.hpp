// One way to make a tuner's call: a descriptor, and a function from the arguments to its options.
#pragma once

#include <preflight/launch/attributes.hpp>
#include <preflight/launch/enqueue.hpp>
#include <preflight/tune/measure/workload.hpp>

#include <string>
#include <tuple>
#include <utility>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int most_own_arguments = 8;

// What a candidate may put behind a call's arguments: its own, and its spans.
inline constexpr int room_behind_arguments = most_own_arguments + max_shared_arrays;

template <class... Own, class... Arguments, std::size_t... Index>
type_list<Arguments..., argument<sizeof...(Arguments) + Index + 1, Own>...> followed_by(
    type_list<Arguments...>, std::index_sequence<Index...>);

// What configure keeps on its stack and in its plan.
struct launch_setup {
  prepared_launch plan;
  request asked;
  block_search search = nullptr;
  span_slot slots[max_shared_arrays];
};

class candidate {
 public:
  candidate(std::string its_name, kernel_state* its_kernel, const description& its_description,
            int its_tuners_arguments, call_site its_site)
      : name(std::move(its_name)),
        kernel(its_kernel),
        described(its_description),
        tuners_arguments(its_tuners_arguments),
        site(its_site) {}
  candidate(const candidate&) = delete;
  candidate& operator=(const candidate&) = delete;
  virtual ~candidate() = default;

  const std::string name;
  kernel_state* const kernel;
  const description& described;
  const int tuners_arguments;  // the count of those in front of its own
  const call_site site;

  // The bytes of its own arguments, but for structs with padding or floats, where equal values may differ.
  virtual std::string own_bytes() const = 0;

  // Takes the options for these arguments. `values` must have room_behind_arguments.
  PREFLIGHT_INLINE void set_up(launch_setup& setup, cudaStream_t stream, void** values) const {
    setup.plan.stream = stream;
    setup.plan.kernel = kernel;
    setup.plan.described = &described;
    setup.asked.site = site;
    take_options(setup, values);
    for (int i = 0; i < described.span_count; ++i)
      values[described.parameter_count - described.span_count + i] = setup.slots + i;
  }

  // The same, and then what configure does. False if that refuses.
  PREFLIGHT_INLINE bool configure(launch_setup& setup, cudaStream_t stream, void** values) const {
    set_up(setup, stream, values);
    if (PREFLIGHT_LIKELY(setup.plan.refusal.ok()))
      prepare(setup.plan, setup.asked, setup.slots, setup.search);
    return setup.plan.bound != nullptr;
  }

 private:
  virtual void take_options(launch_setup& setup, void** values) const = 0;
};

template <class Descriptor, class Configurable, class MakeOptions, class Arguments, class... Own>
class typed_candidate;

template <class Descriptor, class Configurable, class MakeOptions, int... Position, class... Parameters,
          class... Own>
class typed_candidate<Descriptor, Configurable, MakeOptions, type_list<argument<Position, Parameters>...>,
                      Own...>
    final : public candidate {
 public:
  typed_candidate(std::string its_name, kernel_state* its_kernel, const Descriptor& descriptor,
                  MakeOptions make_options, std::tuple<Own...> own, call_site its_site)
      : candidate(std::move(its_name), its_kernel, Configurable::described_type::value, sizeof...(Parameters),
                  its_site),
        descriptor_(descriptor),
        make_options_(std::move(make_options)),
        own_(std::move(own)) {}

  std::string own_bytes() const override {
    std::string bytes;
    [[maybe_unused]] const auto add = [&](const auto& value) {
      using type = std::decay_t<decltype(value)>;
      if (std::is_arithmetic_v<type> || std::has_unique_object_representations_v<type>)
        bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
    };
    std::apply([&](const Own&... each) { (add(each), ...); }, own_);
    return bytes;
  }

 private:
  void take_options(launch_setup& setup, void** values) const override {
    [[maybe_unused]] void** next = values + sizeof...(Parameters);
    std::apply([&](const Own&... each) { ((*next++ = const_cast<Own*>(&each)), ...); }, own_);
    const auto options = make_options_(value_at<Parameters>(values[Position - 1])...);
    using options_type = std::decay_t<decltype(options)>;
    using flat = flat_options<options_type>;
    if constexpr (option_gate<typename Configurable::described_type, typename Configurable::sized_elements,
                              false, flat>::passes()) {
      static_assert(
          !has_stream(flat{}),
          "preflight: a candidate's options name a stream, but each call has its own. Leave it out, "
          "and call tuner.on(stream).");
      option_meaning<options_type>::apply(setup.asked, options);
      setup.plan.site = setup.asked.site;
      setup.search = search_among(flat{});
      if constexpr (plan_maker::has_attributes(flat{})) take_attributes(setup.plan, setup.asked);
    }
  }

  template <class... Options>
  static constexpr bool has_stream(type_list<Options...> /*options*/) {
    return (is_stream<Options> || ...);
  }

  Descriptor descriptor_;  // keeps a loaded kernel's library
  MakeOptions make_options_;
  std::tuple<Own...> own_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
