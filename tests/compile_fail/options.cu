#include <preflight/preflight.cuh>

namespace pf = preflight;

__global__ void fill(float* /*data*/) {}
__global__ void two_spans(pf::shared_span<char> /*first*/, pf::shared_span<double> /*second*/) {}

constexpr pf::kernel<fill, pf::extern_shared<float>> sized{};
constexpr pf::kernel<fill, pf::extern_shared<float>, pf::targets<90, 120>> targeted{};
constexpr pf::kernel<fill, pf::extern_shared<float, pf::per_thread<64>>> per_thread{};
constexpr pf::kernel<fill, pf::max_threads<256>, pf::threads_power_of_two> bounded{};
constexpr pf::kernel<fill, pf::exact_block<8, 8>> exact{};
constexpr pf::kernel<two_spans> spanned{};

void give_options(float* data, int n) {
#ifdef FAIL_MISSING_SHARED_SIZE  // gives no size | pf::shared<T>(count) | type_list<float>
  sized.configure(pf::grid(n), pf::block(n))(data);
#else
  sized.configure(pf::grid(n), pf::block(n), pf::shared<float>(n))(data);
#endif

#ifdef FAIL_SHARED_WITHOUT_TYPE  // counts elements of the descriptor's type
  sized.configure(pf::grid(n), pf::block(n), pf::shared(12))(data);
#else
  sized.configure(pf::grid(n), pf::block(n), pf::shared<float>(12))(data);
#endif

#ifdef FAIL_SHARED_OF_OTHER_TYPE  // type_list<float> | type_list<double>
  sized.configure(pf::grid(n), pf::block(n), pf::shared<double>(n))(data);
#else
  sized.configure(pf::grid(n), pf::block(n), pf::shared<float, 12>())(data);
#endif

#ifdef FAIL_SHARED_NOT_WANTED  // takes no shared size
  per_thread.configure(pf::grid(n), pf::block(n), pf::shared<float>(n))(data);
#else
  per_thread.configure(pf::grid(n), pf::block(n))(data);
#endif

#ifdef FAIL_ONE_SIZE_FOR_TWO_SPANS  // one pf::shared for each
  spanned.configure(pf::grid(n), pf::block(n), pf::shared<char>(n))();
#else
  spanned.configure(pf::grid(n), pf::block(n), pf::shared<char>(n), pf::shared<double>(n))();
#endif

#ifdef FAIL_SHARED_FOR_TARGET  // Bytes=197632LL, LimitBytes=101376LL, sm_=120
  targeted.configure(pf::grid(n), pf::block(n), pf::shared<float, 49408>())(data);
#else
  targeted.configure(pf::grid(n), pf::block(n), pf::shared<float, 25344>())(data);
#endif

#ifdef FAIL_SHARED_PER_THREAD  // Bytes=262144LL
  per_thread.configure(pf::grid(n), pf::block<1024>())(data);
#else
  per_thread.configure(pf::grid(n), pf::block<512>())(data);
#endif

#ifdef FAIL_BARE_NUMBER  // bare number
  sized.configure(pf::grid(n), pf::block(n), 12)(data);
#else
  sized.configure(pf::grid(n), pf::block(n), pf::shared<float>(12), nullptr)(data);
#endif

#ifdef FAIL_BARE_DIM3  // bare number or dim3
  bounded.configure(dim3(1), dim3(1))(data);
#else
  bounded.configure(pf::grid(dim3(1)), pf::block(dim3(1)))(data);
#endif

#ifdef FAIL_ARGUMENT_AS_OPTION  // second pair of parentheses
  bounded.configure(pf::grid(n), pf::block(n), data)(data);
#else
  bounded.configure(pf::grid(n), pf::block(n), pf::min_occupancy(0.5))(data);
#endif

#ifdef FAIL_TWO_GRIDS  // may repeat
  bounded.configure(pf::grid(n), pf::block(n), pf::cover(n))(data);
#else
  bounded.configure(pf::block(n), pf::cover(n))(data);
#endif

#ifdef FAIL_NO_GRID  // no grid
  bounded.configure(pf::block(n))(data);
#else
  bounded.configure(pf::block(n), pf::fill_device())(data);
#endif

#ifdef FAIL_NO_BLOCK  // no block
  bounded.configure(pf::grid(n))(data);
#else
  exact.configure(pf::grid(n))(data);
#endif

#ifdef FAIL_FRACTIONAL_EXTENT  // must be an integer
  exact.configure(pf::grid(n / 2.0))(data);
#else
  exact.configure(pf::grid(n / 2))(data);
#endif

#ifdef FAIL_BLOCK_TOTAL  // Given=1056LL, Limit=1024LL
  per_thread.configure(pf::grid(n), pf::block<33, 32>())(data);
#else
  per_thread.configure(pf::grid(n), pf::block<16, 32>())(data);
#endif

#ifdef FAIL_BLOCK_AXIS  // Given=71LL, Limit=64LL | 'z'
  per_thread.configure(pf::grid(n), pf::block<1, 1, 71>())(data);
#else
  per_thread.configure(pf::grid(n), pf::block<1, 1, 64>())(data);
#endif

#ifdef FAIL_MAX_THREADS  // max_threads | Given=512LL, Limit=256LL
  bounded.configure(pf::grid(n), pf::block<512>())(data);
#else
  bounded.configure(pf::grid(n), pf::block<256>())(data);
#endif

#ifdef FAIL_POWER_OF_TWO  // power of two | Given=96LL
  bounded.configure(pf::grid(n), pf::block<96>())(data);
#else
  bounded.configure(pf::grid(n), pf::block<64>())(data);
#endif

#ifdef FAIL_OTHER_THAN_EXACT  // exact_block | Given=64LL, Limit=8LL
  exact.configure(pf::grid(n), pf::block<64>())(data);
#else
  exact.configure(pf::grid(n), pf::block<8, 8>())(data);
#endif

#ifdef FAIL_GRID_AXIS  // Given=65536LL, Limit=65535LL | 'y'
  exact.configure(pf::grid<1, 65536>())(data);
#else
  exact.configure(pf::grid<1, 65535>())(data);
#endif

#ifdef FAIL_GRID_ZERO  // pf::cover(n)
  exact.configure(pf::grid<0>())(data);
#else
  exact.configure(pf::cover(0))(data);
#endif
}

void give_sets(float* data, int n) {
  const auto sizes = pf::options(pf::grid(n), pf::block<512>());
#ifdef FAIL_SET_OVER_BOUND  // max_threads | Given=512LL, Limit=256LL
  bounded.configure(sizes)(data);
#else
  bounded.configure(pf::options(pf::grid(n), pf::block<256>()))(data);
#endif

#ifdef FAIL_SET_WITHOUT_SHARED  // gives no size
  sized.configure(sizes)(data);
#else
  sized.configure(pf::options(sizes, pf::options(pf::shared<float>(n))), pf::options())(data);
#endif

#ifdef FAIL_SET_REPEATS  // may repeat
  sized.configure(sizes, pf::auto_block(), pf::shared<float>(n))(data);
#else
  sized.configure(sizes, pf::call_site(), pf::shared<float>(n))(data);
#endif
}
