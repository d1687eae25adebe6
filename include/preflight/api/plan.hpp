// The typed plan that configure returns.
#pragma once

#include <preflight/api/error.hpp>
#include <preflight/launch/host_code.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct plan_maker;
struct dry_run_access;

/// A validated launch configuration, returned by configure. It is copyable, and any thread can launch it.
/// Members never throw or wait unless they say so. Destroying the last owner of a pf::library unloads it.
// `Arguments` has an argument<Position, Parameter> for each parameter before the spans.
template <int Spans, class... Arguments>
class plan {
  template <class... Given>
  using if_wrong_count = std::enable_if_t<sizeof...(Given) != sizeof...(Arguments)>;

 public:
  /// Returns true if the plan can launch. A default-constructed plan cannot.
  explicit operator bool() const noexcept { return prepared_.bound != nullptr; }
  /// Returns why the plan cannot launch, or success.
  preflight::status status() const noexcept {
    return prepared_.bound ? preflight::status() : refusal_of(prepared_);
  }

  /// Returns the grid, in blocks. Like the other sizes and counts, it is zero for a refused plan.
  dim3 grid() const noexcept { return prepared_.bound ? prepared_.shape.grid : dim3(0, 0, 0); }
  /// Returns the block, in threads.
  dim3 block() const noexcept { return prepared_.bound ? prepared_.shape.block : dim3(0, 0, 0); }
  /// Returns the cluster, in blocks: 1 x 1 x 1 for a launch without clusters.
  dim3 cluster() const noexcept {
    if (!prepared_.bound) return {0, 0, 0};
    return prepared_.shape.cluster.x != 0 ? prepared_.shape.cluster : dim3(1, 1, 1);
  }
  /// Returns the extern shared memory of each block, in bytes.
  std::size_t shared_bytes() const noexcept { return prepared_.bound ? prepared_.shape.shared_bytes : 0; }
  /// Returns the kernel's registers per thread.
  int registers() const noexcept { return prepared_.bound ? prepared_.bound->kernel.registers : 0; }
  /// Returns how much of the launch is resident on one SM. This may query the driver.
  PREFLIGHT_INLINE preflight::occupancy occupancy() const noexcept {
    return prepared_.bound ? occupancy_of(*prepared_.bound, prepared_.shape) : preflight::occupancy();
  }
  /// Returns the stream that it launches on. A per-thread default stream is cudaStreamPerThread.
  cudaStream_t stream() const noexcept {
    return prepared_.current_stream ? prepared_.current_stream() : prepared_.stream;
  }

  /// Returns a copy that launches on another stream.
  template <bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
  [[nodiscard]] plan on(cudaStream_t other) const noexcept {
    plan moved = *this;
    moved.prepared_.stream = resolve_stream<PerThread>(other);
    moved.prepared_.stream_owner = nullptr;
    moved.prepared_.current_stream = nullptr;
    return moved;
  }

  /// Returns a copy for a stream wrapper such as cuda::stream_ref, whose get() returns a cudaStream_t.
  template <class Stream,
            std::enable_if_t<wraps_stream<Stream>, bool> PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
  [[nodiscard]] plan on(const Stream& other) const noexcept {
    return on<PerThread>(other.get());
  }

  /// Returns a copy whose later messages report another call site, for a wrapper that caches its plan.
  [[nodiscard]] plan at(call_site site) const noexcept {
    plan moved = *this;
    moved.prepared_.site = site;
    return moved;
  }

  /// Enqueues the kernel. Throws pf::error if the plan was refused, an argument or the contract fails its
  /// check, or CUDA returns an error, such as an earlier kernel's fault. Does not wait for the kernel, but
  /// like <<<>>> it can block on a full queue or on a kernel's first launch. In checked mode it also takes
  /// locks, and runs the dry run on the calling thread if that is linked.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_INLINE void operator()(const Arguments&... arguments) const {
    try_launch(arguments...).template throw_if_failed<HasExceptions>();
  }

  /// Like operator(), and waits for the same, but returns the error. Never throws.
  [[nodiscard]] PREFLIGHT_INLINE preflight::status try_launch(const Arguments&... arguments) const noexcept {
    return launch(prepared_, packed(*this, arguments...).values());
  }

  /// Adds a kernel node that depends on the nodes in `after`, and returns it. Makes the checks of a launch,
  /// and throws pf::error if they fail or CUDA rejects the node. Waits for no stream.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_INLINE cudaGraphNode_t add_node(cudaGraph_t graph, node_list after,
                                            const Arguments&... arguments) const {
    cudaGraphNode_t added = nullptr;
    try_add_node(added, graph, after, arguments...).template throw_if_failed<HasExceptions>();
    return added;
  }

  /// Like add_node, but stores the node in `added` and returns the error. Never throws; waits for no stream.
  [[nodiscard]] PREFLIGHT_INLINE preflight::status try_add_node(
      cudaGraphNode_t& added, cudaGraph_t graph, node_list after,
      const Arguments&... arguments) const noexcept {
    return detail::add_node(prepared_, packed(*this, arguments...).values(), graph, after, added);
  }

  /// Sets a node of an instantiated graph to this plan's sizes and these arguments. Throws pf::error as
  /// add_node does, or if the node's cluster or cooperative flag differs. Waits for no stream.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_INLINE void update_node(cudaGraphExec_t instance, cudaGraphNode_t node,
                                    const Arguments&... arguments) const {
    try_update_node(instance, node, arguments...).template throw_if_failed<HasExceptions>();
  }

  /// Like update_node, but returns the error. Never throws; waits for no stream.
  [[nodiscard]] PREFLIGHT_INLINE preflight::status try_update_node(
      cudaGraphExec_t instance, cudaGraphNode_t node, const Arguments&... arguments) const noexcept {
    return detail::update_node(prepared_, packed(*this, arguments...).values(), instance, node);
  }

  // The remaining overloads only turn a wrong argument count into one clear compile error.
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  void operator()(const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given), Site>();
  }
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  preflight::status try_launch(const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given), Site>();
    return {};
  }
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  cudaGraphNode_t add_node(cudaGraph_t /*graph*/, node_list /*after*/, const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given), Site>();
    return nullptr;
  }
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  preflight::status try_add_node(cudaGraphNode_t& /*added*/, cudaGraph_t /*graph*/, node_list /*after*/,
                                 const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given), Site>();
    return {};
  }
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  void update_node(cudaGraphExec_t /*instance*/, cudaGraphNode_t /*node*/, const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given), Site>();
  }
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  preflight::status try_update_node(cudaGraphExec_t /*instance*/, cudaGraphNode_t /*node*/,
                                    const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given), Site>();
    return {};
  }

 private:
  friend struct plan_maker;
  friend struct dry_run_access;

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
    const lossy_conversion* lost_ = nullptr;
  };

  prepared_launch prepared_;
  span_slot slots_[Spans > 0 ? Spans : 1];
};

template <class... Parameters>
inline constexpr int span_count = (0 + ... + static_cast<int>(is_span<Parameters>));

template <int Spans, class... Arguments>
plan<Spans, Arguments...>* plan_from(type_list<Arguments...>);

template <class... Parameters, std::size_t... Index>
auto plan_from(type_list<Parameters...>, std::index_sequence<Index...>)
    -> decltype(plan_from<span_count<Parameters...>>(
        joined_lists<std::conditional_t<is_span<Parameters>, type_list<>,
                                        type_list<argument<Index + 1, Parameters>>>...>{}));

template <class... Parameters>
using plan_for = std::remove_pointer_t<decltype(plan_from(type_list<Parameters...>{},
                                                          std::index_sequence_for<Parameters...>{}))>;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
