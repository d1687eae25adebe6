#include <preflight/preflight.cuh>

namespace pf = preflight;

struct owner {
  int* memory;
  ~owner() { delete memory; }
};
struct shape {
  virtual int corners() const { return 0; }
};
template <int Count>
struct bytes {
  char values[Count];
};

__global__ void plain() {}

template <class... Parameters>
__global__ void takes(Parameters... /*parameters*/) {}

template <class Descriptor>
void use(const Descriptor& /*descriptor*/) {}

void describe_kernels() {
#ifdef FAIL_NOT_A_FUNCTION  // needs a __global__ function
  use(pf::kernel<42>{});
#else
  use(pf::kernel<plain>{});
#endif

#ifdef FAIL_NOT_A_TRAIT  // not a descriptor trait | Trait=int
  use(pf::kernel<plain, int>{});
#else
  use(pf::kernel<plain, pf::cooperative>{});
#endif

#ifdef FAIL_REPEATED_TRAIT  // appears twice
  use(pf::kernel<plain, pf::max_threads<64>, pf::max_threads<32>>{});
#else
  use(pf::kernel<plain, pf::max_threads<64>, pf::min_threads<32>>{});
#endif

#ifdef FAIL_ZERO_THREADS  // out of range
  use(pf::kernel<plain, pf::threads_multiple_of<0>>{});
#else
  use(pf::kernel<plain, pf::threads_multiple_of<1>>{});
#endif

#ifdef FAIL_NO_BLOCK_LEFT  // no block of up to 1024
  use(pf::kernel<plain, pf::threads_multiple_of<96>, pf::threads_power_of_two>{});
#else
  use(pf::kernel<plain, pf::threads_multiple_of<64>, pf::threads_power_of_two>{});
#endif

#ifdef FAIL_EXACT_BLOCK_TOO_LARGE  // more threads in all | Given=1056LL, Limit=1024LL
  use(pf::kernel<plain, pf::exact_block<33, 32>>{});
#else
  use(pf::kernel<plain, pf::exact_block<32, 32>>{});
#endif

#ifdef FAIL_STATIC_SHARED  // extern shared memory | Bytes=50336LL | ExternLimitBytes=232448LL
  use(pf::kernel<plain, pf::static_shared<double[13][22][22]>>{});
#else
  use(pf::kernel<plain, pf::static_shared<double[13][21][21]>>{});
#endif

#ifdef FAIL_STATIC_SHARED_FOR_TARGET  // sm_90a | Bytes=65536LL
  use(pf::kernel<plain, pf::static_shared<float[16384]>, pf::targets<80, 90>>{});
#else
  use(pf::kernel<plain, pf::static_shared<float[16384]>, pf::targets<90>>{});
  use(pf::kernel_ref<void(), pf::static_shared<float[16384]>>{});
#endif

#ifdef FAIL_FIXED_SHARED_FOR_TARGET  // Bytes=197632LL, LimitBytes=101376LL, sm_=120
  use(pf::kernel<plain, pf::extern_shared<char, pf::elements<197632>>, pf::targets<90, 120>>{});
#else
  use(pf::kernel<plain, pf::extern_shared<char, pf::elements<197632>>, pf::targets<90>>{});
#endif

#ifdef FAIL_UNKNOWN_TARGET  // not known | Architecture=9
  use(pf::kernel<plain, pf::targets<9>>{});
#else
  use(pf::kernel<plain, pf::targets<80, 86>>{});
#endif

#ifdef FAIL_TRAIT_AND_SPAN  // would share the same memory
  use(pf::kernel<takes<int, pf::shared_span<float>>, pf::extern_shared<float>>{});
#else
  use(pf::kernel<takes<int, pf::shared_span<float>>>{});
#endif

#ifdef FAIL_SPAN_NOT_LAST  // must come last | Position=2
  use(pf::kernel_ref<void(pf::shared_span<float>, int)>{});
#else
  use(pf::kernel_ref<void(int, pf::shared_span<float>)>{});
#endif

#ifdef FAIL_SPAN_ALIGNMENT  // power of two
  use(pf::kernel_ref<void(pf::shared_span<double, 4>)>{});
#else
  use(pf::kernel_ref<void(pf::shared_span<double, 8>)>{});
#endif

#ifdef FAIL_OWNING_PARAMETER  // cannot own host memory | Parameter=owner
  use(pf::kernel_ref<void(owner)>{});
#else
  use(pf::kernel_ref<void(owner*)>{});
#endif

#ifdef FAIL_POLYMORPHIC_PARAMETER  // polymorphic | Parameter=shape
  use(pf::kernel<takes<shape>>{});
#else
  use(pf::kernel<takes<shape*>>{});
#endif

#ifdef FAIL_REFERENCE_PARAMETER  // reference
  use(pf::kernel_ref<void(int&)>{});
#else
  use(pf::kernel_ref<void(int*)>{});
#endif

#ifdef FAIL_PARAMETERS_TOO_LARGE  // Bytes=32765LL
  use(pf::kernel_ref<void(bytes<32765>)>{});
#else
  use(pf::kernel_ref<void(bytes<32764>)>{});
#endif
}

template <class T>
__global__ void restricted(const T* __restrict__ /*in*/) {}

// nvcc has its own deduction rules, so the deduction guides are compiled with it too.
void deduce_references() {
  const pf::kernel_ref from_function{restricted<int>};
  const pf::kernel_ref from_descriptor = pf::kernel<restricted<int>, pf::cooperative>{};
  static_assert(std::is_same_v<decltype(from_function), const pf::kernel_ref<void(const int*)>>);
  static_assert(
      std::is_same_v<decltype(from_descriptor), const pf::kernel_ref<void(const int*), pf::cooperative>>);
  use(pf::kernel_ref{from_function});
  use(from_descriptor);
}
