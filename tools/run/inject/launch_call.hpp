// A launch as the program asked for it, whichever of CUDA's functions it called.
#pragma once

#include <preflight/check/launch_shape.hpp>

#include <cupti.h>

#include <cstring>

namespace preflight::detail::run {

struct launch_call {
  const void* handle = nullptr;  // a CUfunction or a CUkernel; null for a call of the runtime's
  launch_shape shape;
  bool has_sizes = false;  // CUPTI does not give them for every call
  bool has_cluster = false;
  bool may_change_cluster = false;  // a preferred size leaves the choice to the GPU
  bool is_node = false;
  CUcontext context = nullptr;  // that a node names, if any
  cudaStream_t stream = nullptr;
  void** arguments = nullptr;
  void** extra = nullptr;  // may hold all arguments in one buffer
};

// The runtime's attributes are the driver's under other names.
template <class Attribute>
void take_attributes(launch_call& call, const Attribute* given, unsigned count) {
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

template <class Sizes>
launch_call with_driver_sizes(const void* handle, const Sizes& sizes) {
  launch_call call;
  call.handle = handle;
  call.has_sizes = true;
  call.shape.grid = {sizes.gridDimX, sizes.gridDimY, sizes.gridDimZ};
  call.shape.block = {sizes.blockDimX, sizes.blockDimY, sizes.blockDimZ};
  call.shape.shared_bytes = sizes.sharedMemBytes;
  return call;
}

inline launch_call call_of(const cuLaunchKernel_params& given) {
  launch_call call = with_driver_sizes(given.f, given);
  call.stream = given.hStream;
  call.arguments = given.kernelParams;
  call.extra = given.extra;
  return call;
}

inline launch_call call_of(const cuLaunchCooperativeKernel_params& given) {
  launch_call call = with_driver_sizes(given.f, given);
  call.shape.cooperative = true;
  call.stream = given.hStream;
  call.arguments = given.kernelParams;
  return call;
}

inline launch_call call_of(const cuLaunchKernelEx_params& given) {
  if (!given.config) return {};
  launch_call call = with_driver_sizes(given.f, *given.config);
  take_attributes(call, given.config->attrs, given.config->numAttrs);
  call.stream = given.config->hStream;
  call.arguments = given.kernelParams;
  call.extra = given.extra;
  return call;
}

// `Node` is any version of CUDA_KERNEL_NODE_PARAMS.
template <class Node>
launch_call call_of_node(const Node* node) {
  if (!node) return {};
  launch_call call = with_driver_sizes(node->func, *node);
  if constexpr (!std::is_same_v<Node, CUDA_KERNEL_NODE_PARAMS_v1>) {
    if (!node->func) call.handle = node->kern;
    call.context = node->ctx;
  }
  call.is_node = true;
  call.arguments = node->kernelParams;
  call.extra = node->extra;
  return call;
}

inline launch_call call_of_node(const CUgraphNodeParams* node) {
  return node && node->type == CU_GRAPH_NODE_TYPE_KERNEL ? call_of_node(&node->kernel) : launch_call{};
}

inline launch_call with_runtime_sizes(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream,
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

inline launch_call call_of(const cudaLaunchKernel_v7000_params& given) {
  return with_runtime_sizes(given.gridDim, given.blockDim, given.sharedMem, given.stream, given.args);
}

inline launch_call call_of(const cudaLaunchCooperativeKernel_v9000_params& given) {
  launch_call call =
      with_runtime_sizes(given.gridDim, given.blockDim, given.sharedMem, given.stream, given.args);
  call.shape.cooperative = true;
  return call;
}

inline launch_call call_of(const cudaLaunchKernelExC_v11060_params& given) {
  if (!given.config) return {};
  const cudaLaunchConfig_t& config = *given.config;
  launch_call call =
      with_runtime_sizes(config.gridDim, config.blockDim, config.dynamicSmemBytes, config.stream, given.args);
  take_attributes(call, config.attrs, config.numAttrs);
  return call;
}

}  // namespace preflight::detail::run
