#include <preflight/preflight.cuh>

namespace pf = preflight;

struct host_array {
  float* on_device;
  static unsigned max_size() { return 4; }
};
struct base {
  int a;
};
struct derived : base {
  int b;
};

__global__ void numbers(const float* /*in*/, int /*n*/, float /*scale*/, bool /*flag*/) {}
__global__ void objects(base* /*out*/, base /*value*/) {}

pf::status pass_numbers(float* floats, [[maybe_unused]] double* doubles, [[maybe_unused]] host_array array,
                        long length) {
  const auto plan = pf::kernel<numbers>{}.configure(pf::grid(1), pf::block(1));
#ifdef FAIL_OTHER_POINTEE  // another type | Position=1, Parameter=const float * | Given=double *
  plan(doubles, 1, 1.0F, true);
#else
  plan(floats, 1, 1.0F, true);
#endif

#ifdef FAIL_CONTAINER  // container | Position=1 | host_array
  plan(array, 1, 1.0F, true);
#else
  plan(array.on_device, 1, 1.0F, true);
#endif

#ifdef FAIL_INTEGER_FOR_POINTER  // pass nullptr | Position=1
  plan(0, 1, 1.0F, true);
#else
  plan(nullptr, 1, 1.0F, true);
#endif

#ifdef FAIL_LONG_FOR_INT  // wider | pf::narrow | Position=2, Parameter=int | Given=long
  plan(floats, length, 1.0F, true);
#else
  plan(floats, pf::narrow(length), 1.0F, true);
#endif

#ifdef FAIL_DOUBLE_FOR_FLOAT  // wider | Position=3, Parameter=float | Given=double
  plan(floats, 1, 0.5, true);
#else
  plan(floats, 1, 0.5F, true);
#endif

#ifdef FAIL_INT_FOR_FLOAT  // between integer, floating-point | Position=3
  plan(floats, 1, 2, true);
#else
  plan(floats, short{1}, 2.0F, true);
#endif

#ifdef FAIL_POINTER_FOR_BOOL  // is a bool | Position=4
  plan(floats, 1, 1.0F, floats);
#else
  plan(floats, 1, 1.0F, floats != nullptr);
#endif

#ifdef FAIL_NARROW_POINTER  // only between numbers | Position=1
  plan(pf::narrow(length), 1, 1.0F, true);
#else
  plan(floats, 1, pf::narrow(length), true);
#endif

#ifdef FAIL_TOO_FEW  // number of Arguments | Parameters=4, Arguments=3
  plan(floats, 1, 1.0F);
#else
  plan(floats, 1U, 1.0F, false);
#endif

#ifdef FAIL_TOO_MANY  // Parameters=4, Arguments=5
  return plan.try_launch(floats, 1, 1.0F, true, 0);
#else
  return plan.try_launch(floats, 1, 1.0F, true);
#endif
}

void pass_objects(base& plain, derived& more, const base* constant, cudaGraph_t graph,
                  cudaGraphExec_t instance) {
  const auto plan = pf::kernel<objects>{}.configure(pf::grid(1), pf::block(1));
#ifdef FAIL_DROPPED_CONST  // lose const | Position=1
  plan(constant, plain);
#else
  plan(&plain, plain);
#endif

#ifdef FAIL_DERIVED_POINTER  // another type | derived
  plan(&more, plain);
#else
  plan(static_cast<base*>(&more), plain);
#endif

#ifdef FAIL_SLICED  // sliced | Position=2
  plan(&plain, more);
#else
  plan(&plain, *constant);
#endif

#ifdef FAIL_UNRELATED  // does not convert | Position=2
  plan(&plain, 1);
#else
  plan(&plain, base{1});
#endif

#ifdef FAIL_NODE_ARGUMENT  // lose const | Position=1
  cudaGraphNode_t node = plan.add_node(graph, {}, constant, plain);
#else
  cudaGraphNode_t node = plan.add_node(graph, {}, &plain, plain);
#endif

#ifdef FAIL_NODE_COUNT  // Parameters=2, Arguments=1
  plan.update_node(instance, node, &plain);
#else
  plan.update_node(instance, node, &plain, plain);
#endif
}

// Converts from and to float, like PyTorch's half type.
struct own_half {
  __host__ __device__ own_half(float value) : bits(static_cast<unsigned short>(value)) {}
  __host__ __device__ operator float() const { return bits; }
  unsigned short bits;
};
template <>
struct pf::number_like<own_half> {
  using type = __half;
};

struct only_declared;

__global__ void own_types(own_half /*value*/, only_declared* /*state*/, cudaGraphExec_t /*graph*/) {}

void pass_own_types(float real, only_declared* state, cudaGraphExec_t graph) {
  const auto plan = pf::kernel<own_types>{}.configure(pf::grid(1), pf::block(1));
#ifdef FAIL_FLOAT_FOR_OWN_HALF  // half types | pf::narrow | Position=1, Parameter=own_half
  plan(real, state, graph);
#else
  plan(pf::narrow(real), state, graph);
#endif

#ifdef FAIL_HANDLE_FOR_OPAQUE  // another type | Position=2
  plan(own_half(real), graph, graph);
#else
  plan(own_half(real), state, graph);
#endif
}
