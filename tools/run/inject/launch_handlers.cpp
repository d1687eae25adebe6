// Decodes the parameters of each of CUDA's functions that launches into a launch_call.
#include <preflight/driver/entry_points.hpp>

#include <cupti.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "run/inject/handlers.hpp"
#include "run/inject/launch_tracker.hpp"

namespace preflight::detail::run {
namespace {

// The runtime's attributes are the driver's under other names.
template <class Attribute>
void apply_attributes(launch_call& call, const Attribute* given, unsigned count) {
  constexpr int preferred_cluster = 11;  // CUDA 12.4 has no name for it
  for (unsigned i = 0; given && i < count; ++i) {
    CUlaunchAttribute attribute;
    static_assert(sizeof(attribute) == sizeof(Attribute));
    std::memcpy(&attribute, &given[i], sizeof(attribute));
    const CUlaunchAttributeValue& value = attribute.value;
    int id = 0;
    std::memcpy(&id, &attribute.id, sizeof(id));
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) call.shape.cooperative = value.cooperative != 0;
    if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      call.shape.overlap_previous = value.programmaticStreamSerializationAllowed != 0;
    if (id == carveout_attribute) std::memcpy(&call.shape.carveout, &value, sizeof(int));
    if (id == preferred_cluster) call.may_change_cluster = true;
    if (id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) continue;
    call.shape.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    call.has_cluster = (value.clusterDim.x | value.clusterDim.y | value.clusterDim.z) != 0;
  }
}

launch_call runtime_call(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream,
                         void** arguments) {
  launch_call call;
  call.has_sizes = true;
  call.shape.grid = grid;
  call.shape.block = block;
  call.shape.shared_bytes = static_cast<unsigned>(std::min<std::size_t>(shared_bytes, ~0U));
  call.stream = stream;
  call.arguments = arguments;
  return call;
}

template <class Sizes>
launch_call driver_call(const void* handle, const Sizes& sizes, cudaStream_t stream, void** arguments,
                        void** extra) {
  launch_call call = runtime_call({sizes.gridDimX, sizes.gridDimY, sizes.gridDimZ},
                                  {sizes.blockDimX, sizes.blockDimY, sizes.blockDimZ}, sizes.sharedMemBytes,
                                  stream, arguments);
  call.handle = handle;
  call.extra = extra;
  return call;
}

launch_call cooperative(launch_call call) {
  call.shape.cooperative = true;
  return call;
}

launch_call call_of(const cuLaunchKernel_params& given) {
  return driver_call(given.f, given, given.hStream, given.kernelParams, given.extra);
}

launch_call call_of(const cuLaunchCooperativeKernel_params& given) {
  return cooperative(driver_call(given.f, given, given.hStream, given.kernelParams, nullptr));
}

launch_call call_of(const cuLaunchKernelEx_params& given) {
  if (!given.config) return {};
  launch_call call =
      driver_call(given.f, *given.config, given.config->hStream, given.kernelParams, given.extra);
  apply_attributes(call, given.config->attrs, given.config->numAttrs);
  call.config = given.config;
  return call;
}

launch_call call_of(const cudaLaunchKernel_v7000_params& given) {
  return runtime_call(given.gridDim, given.blockDim, given.sharedMem, given.stream, given.args);
}

launch_call call_of(const cudaLaunchCooperativeKernel_v9000_params& given) {
  return cooperative(runtime_call(given.gridDim, given.blockDim, given.sharedMem, given.stream, given.args));
}

launch_call call_of(const cudaLaunchKernelExC_v11060_params& given) {
  if (!given.config) return {};
  const cudaLaunchConfig_t& config = *given.config;
  launch_call call =
      runtime_call(config.gridDim, config.blockDim, config.dynamicSmemBytes, config.stream, given.args);
  apply_attributes(call, config.attrs, config.numAttrs);
  return call;
}

// `Node` is any version of CUDA_KERNEL_NODE_PARAMS.
template <class Node>
launch_call call_of_node(const Node* node) {
  if (!node) return {};
  launch_call call = driver_call(node->func, *node, nullptr, node->kernelParams, node->extra);
  if constexpr (!std::is_same_v<Node, CUDA_KERNEL_NODE_PARAMS_v1>) {
    if (!node->func) call.handle = node->kern;
    call.context = node->ctx;
  }
  call.is_node = true;
  return call;
}

launch_call call_of_node(const CUgraphNodeParams* node) {
  return node && node->type == CU_GRAPH_NODE_TYPE_KERNEL ? call_of_node(&node->kernel) : launch_call{};
}

cudaStream_t stream_of(const api_call& call, cudaStream_t given) {
  return call.has_per_thread_stream ? resolve_stream<true>(given) : given;
}

template <class Parameters>
void on_launch(const api_call& call) {
  if (!call.is_entering()) return call.set_result(leave_launch(call.result()));
  auto& given = call.changed_parameters<Parameters>();
  launch_call launch = call_of(given);
  launch.stream = stream_of(call, launch.stream);
  const replacement copy = enter_launch(launch);
  if (!copy.function) return;
  given.f = copy.function;
  given.kernelParams = copy.arguments;
  if constexpr (!std::is_same_v<Parameters, cuLaunchCooperativeKernel_params>) given.extra = nullptr;
}

template <class Node>
void put_in_node(Node& node, const replacement& copy) {
  node.func = copy.function;
  node.kernelParams = copy.arguments;
  node.extra = nullptr;
  if constexpr (!std::is_same_v<Node, CUDA_KERNEL_NODE_PARAMS_v1>) node.kern = nullptr;
}

void put_in_node(CUgraphNodeParams& node, const replacement& copy) { put_in_node(node.kernel, copy); }

template <class Parameters>
void on_node(const api_call& call) {
  if (!call.is_entering()) return static_cast<void>(leave_launch(call.result()));
  auto*& given = call.changed_parameters<Parameters>().nodeParams;
  const replacement copy = enter_launch(call_of_node(given));
  if (!copy.function) return;
  static thread_local std::decay_t<decltype(*given)> changed;
  put_in_node(changed = *given, copy);
  given = &changed;
}

template <class Parameters>
void on_node_query(const api_call& call) {
  if (call.is_entering() || call.result() != CUDA_SUCCESS) return;
  auto& node = *call.parameters<Parameters>().nodeParams;
  if constexpr (std::is_same_v<Parameters, cuGraphKernelNodeGetParams_params>) {
    node.func = original_of(node.func);
  } else {
    restore_own_kernel(node);
  }
}

void on_graph_launch(const api_call& call) {
  if (!call.is_entering()) return leave_graph_launch(call.result());
  enter_graph_launch(stream_of(call, call.parameters<cuGraphLaunch_params>().hStream));
}

// `Parameters` is void where CUPTI does not give them.
template <class Parameters>
void on_runtime_launch(const api_call& call) {
  if (std::exchange(driver_saw_launch(), !call.is_entering()) || call.is_entering() ||
      call.result() == CUDA_SUCCESS)
    return;
  launch_call launch;
  if constexpr (!std::is_void_v<Parameters>) launch = call_of(call.parameters<Parameters>());
  launch.stream = stream_of(call, launch.stream);
  report_runtime_refusal(launch, call.data.symbolName, call.result());
}

}  // namespace

void on_opaque_runtime_launch(const api_call& call) { on_runtime_launch<void>(call); }

call_handler launch_handler_for(std::string_view name) {
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PREFLIGHT_HANDLE(function, handler) \
  {                                         \
    #function, handler<function##_params>   \
  }
  static constexpr std::pair<std::string_view, call_handler> handlers[] = {
      PREFLIGHT_HANDLE(cuLaunchKernel, on_launch),
      PREFLIGHT_HANDLE(cuLaunchKernelEx, on_launch),
      PREFLIGHT_HANDLE(cuLaunchCooperativeKernel, on_launch),
      PREFLIGHT_HANDLE(cudaLaunchKernel_v7000, on_runtime_launch),
      PREFLIGHT_HANDLE(cudaLaunchKernelExC_v11060, on_runtime_launch),
      PREFLIGHT_HANDLE(cudaLaunchCooperativeKernel_v9000, on_runtime_launch),
      {"__cudaLaunchKernel_v13000", on_opaque_runtime_launch},
      {"cuGraphLaunch", on_graph_launch},
      PREFLIGHT_HANDLE(cuGraphAddKernelNode, on_node),
      PREFLIGHT_HANDLE(cuGraphAddKernelNode_v2, on_node),
      PREFLIGHT_HANDLE(cuGraphKernelNodeSetParams, on_node),
      PREFLIGHT_HANDLE(cuGraphKernelNodeSetParams_v2, on_node),
      PREFLIGHT_HANDLE(cuGraphExecKernelNodeSetParams, on_node),
      PREFLIGHT_HANDLE(cuGraphExecKernelNodeSetParams_v2, on_node),
      PREFLIGHT_HANDLE(cuGraphAddNode, on_node),
      PREFLIGHT_HANDLE(cuGraphAddNode_v2, on_node),
      PREFLIGHT_HANDLE(cuGraphNodeSetParams, on_node),
      PREFLIGHT_HANDLE(cuGraphExecNodeSetParams, on_node),
      PREFLIGHT_HANDLE(cuGraphKernelNodeGetParams, on_node_query),
      PREFLIGHT_HANDLE(cuGraphKernelNodeGetParams_v2, on_node_query),
  };
#undef PREFLIGHT_HANDLE
  // NOLINTEND(bugprone-macro-parentheses)
  for (const auto& [function, handler] : handlers) {
    if (function == name) return handler;
  }
  return nullptr;
}

}  // namespace preflight::detail::run
