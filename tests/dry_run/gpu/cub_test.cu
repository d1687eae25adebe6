// CUB's and Thrust's own launches, taken from a capture: none is refused, unless an array is one element
// short.
#include <thrust/execution_policy.h>
#include <thrust/reverse.h>
#include <thrust/sequence.h>
#include <thrust/transform.h>
#include <support/gpu.hpp>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <utility>

#include "dry_run/fits.hpp"

namespace {

namespace detail = pf::detail;

struct PREFLIGHT_LOCAL parameter_driver : detail::driver_table {
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12040, parameter_info, "cuFuncGetParamInfo", CUfunction, size_t, size_t*,
                                  size_t*);
};

// The public dry_run needs the kernel's type, which only CUB can name. So each parameter is taken as an
// object.
detail::dry_result dry_run_of(const cudaKernelNodeParams& node) {
  cudaFunction_t function = nullptr;
  REQUIRE_CUDA(cudaGetFuncBySymbol(&function, node.func));
  std::vector<detail::parameter> parameters;
  for (std::size_t offset = 0, bytes = 0;
       parameter_driver().parameter_info(function, parameters.size(), &offset, &bytes) == CUDA_SUCCESS;)
    parameters.push_back({detail::value_kind::other, static_cast<unsigned>(bytes)});
  detail::description described =
      detail::describe(detail::type_list<>{}, detail::type_list<pf::extern_shared<char>>{});
  described.parameter_count = static_cast<int>(parameters.size());
  described.parameters = parameters.data();
  detail::prepared_launch plan;
  plan.kernel = detail::state_of_stub(node.func);
  plan.described = &described;
  const detail::request asked = detail::make_request(pf::grid(node.gridDim), pf::block(node.blockDim),
                                                     pf::shared<char>(node.sharedMemBytes));
  detail::dry_result found;
  detail::run_dry({plan, asked, nullptr, nullptr, nullptr, {node.kernelParams, nullptr}}, found);
  return found;
}

struct odd {
  __host__ __device__ int operator()(int x) const { return x % 2; }
};
struct before {
  __host__ __device__ bool operator()(int a, int b) const { return a < b; }
};

struct job {
  void* scratch;
  std::size_t scratch_bytes;
  int *in, *out, *count;
  int n;
  cudaStream_t stream;
};

const std::pair<std::string, void (*)(job&)> algorithms[] = {
    {"reduce",
     [](job& j) { cub::DeviceReduce::Sum(j.scratch, j.scratch_bytes, j.in, j.count, j.n, j.stream); }},
    {"scan",
     [](job& j) { cub::DeviceScan::InclusiveSum(j.scratch, j.scratch_bytes, j.in, j.out, j.n, j.stream); }},
    {"select",
     [](job& j) {
       cub::DeviceSelect::If(j.scratch, j.scratch_bytes, j.in, j.out, j.count, j.n, odd(), j.stream);
     }},
    {"radix sort",
     [](job& j) {
       cub::DeviceRadixSort::SortKeys(j.scratch, j.scratch_bytes, j.in, j.out, j.n, 0, 32, j.stream);
     }},
    {"merge sort",
     [](job& j) {
       cub::DeviceMergeSort::SortKeys(j.scratch, j.scratch_bytes, j.in, j.n, before(), j.stream);
     }},
    {"histogram",
     [](job& j) {
       cub::DeviceHistogram::HistogramEven(j.scratch, j.scratch_bytes, j.in, j.count, 17, 0, 16, j.n,
                                           j.stream);
     }},
    {"transform",
     [](job& j) {
       if (j.scratch)
         thrust::transform(thrust::cuda::par_nosync.on(j.stream), j.in, j.in + j.n, j.out, odd());
     }},
    {"sequence",
     [](job& j) {
       if (j.scratch) thrust::sequence(thrust::cuda::par_nosync.on(j.stream), j.in, j.in + j.n);
     }},
    {"reverse",
     [](job& j) {
       if (j.scratch) thrust::reverse(thrust::cuda::par_nosync.on(j.stream), j.in, j.in + j.n);
     }},
};

// The first refusal of any of its kernels. It runs if its input has all `n` elements.
pf::status first_refusal(void (*algorithm)(job&), int n, int given, int& kernels) {
  const owned_stream stream;
  const device_array<int> in(given), out(n), count(16);
  job j{nullptr, 0, in.get(), out.get(), count.get(), n, stream};
  algorithm(j);
  const device_array<char> scratch(std::max<std::size_t>(j.scratch_bytes, 1));
  j.scratch = scratch.get();
  owned_graph captured(stream, [&] { algorithm(j); });
  std::size_t node_count = captured.node_count();
  std::vector<cudaGraphNode_t> nodes(node_count);
  REQUIRE_CUDA(cudaGraphGetNodes(captured.graph, nodes.data(), &node_count));
  for (cudaGraphNode_t each : nodes) {
    cudaGraphNodeType type{};
    REQUIRE_CUDA(cudaGraphNodeGetType(each, &type));
    if (type != cudaGraphNodeTypeKernel) continue;
    cudaKernelNodeParams node{};
    REQUIRE_CUDA(cudaGraphKernelNodeGetParams(each, &node));
    const detail::dry_result found = dry_run_of(node);
    ++kernels;
    CHECK(found.is_analysed);
    if (!found.outcome.ok()) return found.outcome;
  }
  if (given == n) captured.run();
  pf::synchronize();
  return {};
}

TEST_CASE("CUB's and Thrust's launches pass, and an input that is one short does not") {
  int right = 0;
  int wrong = 0;
  for (const auto& each : algorithms) {
    const std::string& name = each.first;
    const auto algorithm = each.second;
    for (const int n : {2, 31, 1000, 4097, 65536, 100003, 1 << 20, 30000001}) {
      INFO(std::string(name), " of ", n);
      const pf::status exact = first_refusal(algorithm, n, n, right);
      CHECK_MESSAGE(exact.ok(), std::string(exact.message()));
      // A histogram's blocks take their tiles from a queue, which is data.
      if (name != "histogram") CHECK(first_refusal(algorithm, n, n - 1, wrong).code() == pf::errc::pointer);
    }
  }
  MESSAGE(right, " right launches");
}

}  // namespace
