// One way to make a tuner's call: a descriptor, and a function from the arguments to its options.
#pragma once

#include <preflight/launch/attributes.hpp>
#include <preflight/launch/enqueue.hpp>
#include <preflight/tune/measure/workload.hpp>

#include <string>
#include <utility>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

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
            call_site its_site)
      : name(std::move(its_name)), kernel(its_kernel), described(its_description), site(its_site) {}
  candidate(const candidate&) = delete;
  candidate& operator=(const candidate&) = delete;
  virtual ~candidate() = default;

  const std::string name;
  kernel_state* const kernel;
  const description& described;
  const call_site site;

  // Takes the options for these arguments. `values` must have room behind them for max_shared_arrays spans.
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
  virtual void take_options(launch_setup& setup, void* const* values) const = 0;
};

template <class Descriptor, class Configurable, class MakeOptions, class Arguments>
class typed_candidate;

template <class Descriptor, class Configurable, class MakeOptions, int... Position, class... Parameters>
class typed_candidate<Descriptor, Configurable, MakeOptions, type_list<argument<Position, Parameters>...>>
    final : public candidate {
 public:
  typed_candidate(std::string its_name, kernel_state* its_kernel, const Descriptor& descriptor,
                  MakeOptions make_options, call_site its_site)
      : candidate(std::move(its_name), its_kernel, Configurable::described_type::value, its_site),
        descriptor_(descriptor),
        make_options_(std::move(make_options)) {}

 private:
  void take_options(launch_setup& setup, [[maybe_unused]] void* const* values) const override {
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
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
