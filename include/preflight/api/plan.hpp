// The typed plan that configure returns.
#pragma once

#include <preflight/api/error.hpp>
#include <preflight/launch/host_code.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <class Parameters, class Traits>
class configurable;

// `Arguments` are an argument<Position, Parameter> for each parameter in front of the spans.
template <int Spans, class... Arguments>
class plan {
  template <class... Given>
  using if_miscounted = std::enable_if_t<sizeof...(Given) != sizeof...(Arguments), int>;

 public:
  explicit operator bool() const noexcept { return prepared_.bound != nullptr; }
  preflight::status status() const noexcept {
    return prepared_.bound ? preflight::status() : refusal_of(prepared_);
  }

  // All zero for a refused plan.
  dim3 grid() const noexcept { return prepared_.bound ? prepared_.shape.grid : dim3(0, 0, 0); }
  dim3 block() const noexcept { return prepared_.bound ? prepared_.shape.block : dim3(0, 0, 0); }
  std::size_t shared_bytes() const noexcept { return prepared_.bound ? prepared_.shape.shared_bytes : 0; }
  PREFLIGHT_INLINE preflight::occupancy occupancy() const noexcept {
    return prepared_.bound ? occupancy_of(*prepared_.bound, prepared_.shape) : preflight::occupancy();
  }

  // The same plan on another stream.
  template <bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
  [[nodiscard]] plan on(cudaStream_t stream) const noexcept {
    plan moved = *this;
    moved.prepared_.stream = resolve_stream<PerThread>(stream);
    return moved;
  }

  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_INLINE void operator()(const Arguments&... arguments) const {
    throw_if_failed<HasExceptions>(try_launch(arguments...));
  }

  [[nodiscard]] PREFLIGHT_INLINE preflight::status try_launch(const Arguments&... arguments) const noexcept {
    return launch(prepared_, packed(*this, arguments...).values());
  }

  // Adds a kernel node that runs after the nodes in `after`.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_INLINE cudaGraphNode_t add_node(cudaGraph_t graph, node_list after,
                                            const Arguments&... arguments) const {
    cudaGraphNode_t added = nullptr;
    throw_if_failed<HasExceptions>(try_add_node(added, graph, after, arguments...));
    return added;
  }

  [[nodiscard]] PREFLIGHT_INLINE preflight::status try_add_node(
      cudaGraphNode_t& added, cudaGraph_t graph, node_list after,
      const Arguments&... arguments) const noexcept {
    return detail::add_node(prepared_, packed(*this, arguments...).values(), graph, after, added);
  }

  // Gives a node of an instantiated graph this plan's sizes and these arguments.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_INLINE void update_node(cudaGraphExec_t instance, cudaGraphNode_t node,
                                    const Arguments&... arguments) const {
    throw_if_failed<HasExceptions>(try_update_node(instance, node, arguments...));
  }

  [[nodiscard]] PREFLIGHT_INLINE preflight::status try_update_node(
      cudaGraphExec_t instance, cudaGraphNode_t node, const Arguments&... arguments) const noexcept {
    return detail::update_node(prepared_, packed(*this, arguments...).values(), instance, node);
  }

  // The rest only turn a wrong count into one sentence.
  template <class... Given, if_miscounted<Given...> = 0>
  void operator()(const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given)>();
  }
  template <class... Given, if_miscounted<Given...> = 0>
  preflight::status try_launch(const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given)>();
    return {};
  }
  template <class... Given, if_miscounted<Given...> = 0>
  cudaGraphNode_t add_node(cudaGraph_t /*graph*/, node_list /*after*/, const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given)>();
    return nullptr;
  }
  template <class... Given, if_miscounted<Given...> = 0>
  preflight::status try_add_node(cudaGraphNode_t& /*added*/, cudaGraph_t /*graph*/, node_list /*after*/,
                                 const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given)>();
    return {};
  }
  template <class... Given, if_miscounted<Given...> = 0>
  void update_node(cudaGraphExec_t /*instance*/, cudaGraphNode_t /*node*/, const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given)>();
  }
  template <class... Given, if_miscounted<Given...> = 0>
  preflight::status try_update_node(cudaGraphExec_t /*instance*/, cudaGraphNode_t /*node*/,
                                    const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given)>();
    return {};
  }

 private:
  template <class, class>
  friend class configurable;

  class packed {
   public:
    explicit packed(const plan& owner, const Arguments&... arguments) noexcept
        : addresses_{arguments.address()...} {
      for (int i = 0; i < Spans; ++i)
        addresses_[sizeof...(Arguments) + i] = const_cast<span_slot*>(owner.slots_ + i);
      static_cast<void>((... || (arguments.lost().position != 0 && (lost_ = &arguments.lost()))));
    }
    argument_values values() noexcept { return {addresses_, lost_}; }

   private:
    void* addresses_[sizeof...(Arguments) + Spans + 1];
    const lost_value* lost_ = nullptr;
  };

  prepared_launch prepared_;
  span_slot slots_[Spans > 0 ? Spans : 1];
};

template <class... Parameters>
inline constexpr int span_count = (0 + ... + static_cast<int>(is_span<Parameters>));

template <class Plan>
struct plan_is {
  using type = Plan;
};

template <int Spans, class... Arguments>
plan_is<plan<Spans, Arguments...>> plan_from(type_list<Arguments...>);

template <class... Parameters, std::size_t... Index>
auto plan_from(type_list<Parameters...>, std::index_sequence<Index...>)
    -> decltype(plan_from<span_count<Parameters...>>(
        typename join<std::conditional_t<is_span<Parameters>, type_list<>,
                                         type_list<argument<Index + 1, Parameters>>>...>::type{}));

template <class... Parameters>
using plan_for =
    typename decltype(plan_from(type_list<Parameters...>{}, std::index_sequence_for<Parameters...>{}))::type;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
