// Includes the host runtime for the typed API. nvcc parses a file again for each architecture and needs no
// host code there, so those passes get only declarations. That saves a tenth of a launch's compile time.
#pragma once

#if !defined(__CUDA_ARCH__) || !defined(__NVCC__)

#include <preflight/check/block_search.hpp>
#include <preflight/driver/stubs.hpp>
#include <preflight/launch/attributes.hpp>
#include <preflight/launch/enqueue.hpp>
#include <preflight/launch/graph.hpp>

#else

#include <preflight/launch/packed_arguments.hpp>
#include <preflight/launch/prepared.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

int block_with_best_balance(const resolve_inputs&);
PREFLIGHT_LOCAL CUresult find_by_stub(const kernel_state&, binding&) noexcept;
PREFLIGHT_LOCAL kernel_state* state_of_stub(const void*) noexcept;
PREFLIGHT_LOCAL status refusal_of(const prepared_launch&) noexcept;
PREFLIGHT_LOCAL void prepare(prepared_launch&, const request&, span_slot*, block_search) noexcept;
PREFLIGHT_LOCAL bool apply_attributes(prepared_launch&, request&) noexcept;
PREFLIGHT_LOCAL occupancy occupancy_of(const binding&, const launch_shape&) noexcept;
PREFLIGHT_LOCAL status launch(const prepared_launch&, argument_values) noexcept;
PREFLIGHT_LOCAL status add_node(const prepared_launch&, argument_values, cudaGraph_t, node_list,
                                cudaGraphNode_t&) noexcept;
PREFLIGHT_LOCAL status update_node(const prepared_launch&, argument_values, cudaGraphExec_t,
                                   cudaGraphNode_t) noexcept;
PREFLIGHT_LOCAL void poll_until_complete(cudaStream_t, bool) noexcept;
PREFLIGHT_LOCAL status guard_failure(const char*) noexcept;
PREFLIGHT_LOCAL status cuda_failure(CUresult, const prepared_launch*, const device_facts*) noexcept;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

#endif
