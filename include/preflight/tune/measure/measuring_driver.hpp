// The driver functions that only measuring needs, and helpers that throw pf::error.
#pragma once

#include <preflight/api/error.hpp>
#include <preflight/launch/failure.hpp>

#include <string>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL measuring_driver : driver_table {
  PREFLIGHT_DRIVER_FUNCTION(free_memory, "cuMemGetInfo", size_t*, size_t*);
  PREFLIGHT_DRIVER_FUNCTION(allocate, "cuMemAlloc", CUdeviceptr*, size_t);
  PREFLIGHT_DRIVER_FUNCTION(release, "cuMemFree", CUdeviceptr);
  PREFLIGHT_DRIVER_FUNCTION(copy, "cuMemcpyAsync", CUdeviceptr, CUdeviceptr, size_t, CUstream);
  PREFLIGHT_DRIVER_FUNCTION(download, "cuMemcpyDtoHAsync", void*, CUdeviceptr, size_t, CUstream);
  PREFLIGHT_DRIVER_FUNCTION(fill, "cuMemsetD8Async", CUdeviceptr, unsigned char, size_t, CUstream);
  PREFLIGHT_DRIVER_FUNCTION(create_stream, "cuStreamCreate", CUstream*, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(wait, "cuStreamSynchronize", CUstream);
  PREFLIGHT_DRIVER_FUNCTION(begin_capture, "cuStreamBeginCapture", CUstream, CUstreamCaptureMode);
  PREFLIGHT_DRIVER_FUNCTION(end_capture, "cuStreamEndCapture", CUstream, CUgraph*);
  PREFLIGHT_DRIVER_FUNCTION(list_nodes, "cuGraphGetNodes", CUgraph, CUgraphNode*, size_t*);
  PREFLIGHT_DRIVER_FUNCTION(node_type, "cuGraphNodeGetType", CUgraphNode, CUgraphNodeType*);
  PREFLIGHT_DRIVER_FUNCTION(kernel_of_node, "cuGraphKernelNodeGetParams", CUgraphNode,
                            CUDA_KERNEL_NODE_PARAMS_v2*);
  PREFLIGHT_DRIVER_FUNCTION(copy_of_node, "cuGraphMemcpyNodeGetParams", CUgraphNode, CUDA_MEMCPY3D*);
  PREFLIGHT_DRIVER_FUNCTION(fill_of_node, "cuGraphMemsetNodeGetParams", CUgraphNode,
                            CUDA_MEMSET_NODE_PARAMS*);
  PREFLIGHT_DRIVER_FUNCTION(graph_of_node, "cuGraphChildGraphNodeGetGraph", CUgraphNode, CUgraph*);
  PREFLIGHT_DRIVER_FUNCTION(destroy_graph, "cuGraphDestroy", CUgraph);
  PREFLIGHT_DRIVER_FUNCTION(instantiate, "cuGraphInstantiateWithFlags", CUgraphExec*, CUgraph,
                            unsigned long long);
  PREFLIGHT_DRIVER_FUNCTION(upload_graph, "cuGraphUpload", CUgraphExec, CUstream);
  PREFLIGHT_DRIVER_FUNCTION(launch_graph, "cuGraphLaunch", CUgraphExec, CUstream);
  PREFLIGHT_DRIVER_FUNCTION(destroy_instance, "cuGraphExecDestroy", CUgraphExec);
  PREFLIGHT_DRIVER_FUNCTION(load, "cuLibraryLoadData", CUlibrary*, const void*, CUjit_option*, void**,
                            unsigned, CUlibraryOption*, void**, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(find_kernel, "cuLibraryGetKernel", CUkernel*, CUlibrary, const char*);
  PREFLIGHT_DRIVER_FUNCTION(kernel_function, "cuKernelGetFunction", CUfunction*, CUkernel);
  PREFLIGHT_DRIVER_FUNCTION(module_of, "cuFuncGetModule", CUmodule*, CUfunction);
  PREFLIGHT_DRIVER_FUNCTION(find_variable, "cuModuleGetGlobal", CUdeviceptr*, size_t*, CUmodule, const char*);
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12040, parameter_info, "cuFuncGetParamInfo", CUfunction, size_t, size_t*,
                                    size_t*);
};

PREFLIGHT_LOCAL inline const measuring_driver& the_measuring_driver() noexcept {
  static const measuring_driver table;
  return table;
}

// The same failure, with `start` in front of its message.
inline status prefixed(const std::string& start, const status& failure) {
  return {failure.code(), (start + failure.message()).c_str(), failure.cuda_error()};
}

[[noreturn]] inline void fail(errc code, const std::string& why, cudaError_t cuda_error = cudaSuccess) {
  throw error(status(code, why.c_str(), cuda_error));
}

PREFLIGHT_LOCAL inline void require(CUresult result) {
  if (result != CUDA_SUCCESS) throw error(cuda_failure(result, nullptr, nullptr));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
