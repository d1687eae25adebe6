// Each kind of memory instruction that the dry run models, against the bytes that the GPU is seen to touch: a
// byte is touched if it changes, or if flipping it changes anything else.
#include <mma.h>
#include <support/gpu.hpp>

#include <algorithm>
#include <random>

#include "dry_run/fits.hpp"

// An unnamed namespace would clash with doctest's own in nvcc's stubs.
namespace accesses {

constexpr int area_bytes = 2048;
constexpr int state_bytes =
    2 * area_bytes + 32 * 4;  // the global area, the shared one, and each thread's result

// Offsets are multiples of 32 B, and a stride of 16 B.
struct operands {
  int global, shared, stride, count;
};

struct places {
  char* global;
  char* shared;
  operands o;

  __device__ char* own_global() const { return global + o.global + threadIdx.x * o.stride; }
  __device__ unsigned shared_at(int offset) const {
    return static_cast<unsigned>(__cvta_generic_to_shared(shared + o.shared + offset));
  }
  __device__ unsigned own_shared() const { return shared_at(threadIdx.x * o.stride); }
};

template <class T>
__device__ unsigned digest(const T& value) {
  unsigned char bytes[sizeof(T)];
  memcpy(bytes, &value, sizeof(T));
  unsigned all = 0;
  for (const unsigned char byte : bytes) all = all * 16777619U + byte;
  return all;
}

template <class T>
struct load_and_store {
  __device__ static unsigned run(places p) {
    const T value = *reinterpret_cast<const T*>(p.own_global());
    *reinterpret_cast<T*>(p.shared + p.o.shared + threadIdx.x * p.o.stride) = value;
    return 0;
  }
};

template <class T>
struct atomic {
  __device__ static unsigned run(places p) {
    if (static_cast<int>(threadIdx.x) >= p.o.count) return 0;
    atomicXor(reinterpret_cast<T*>(p.own_global()), ~T{0});
    return digest(atomicExch(reinterpret_cast<T*>(p.shared + p.o.shared + threadIdx.x * p.o.stride), T{5}));
  }
};

template <int Bytes>
struct async_copy {
  __device__ static unsigned run([[maybe_unused]] places p) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;\ncp.async.wait_all;" ::"r"(p.own_shared()),
                 "l"(p.own_global()), "n"(Bytes), "r"(p.o.count % (Bytes + 1))
                 : "memory");
#endif
    return 0;
  }
};

struct bulk_copy {
  __device__ static unsigned run([[maybe_unused]] places p) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x != 0) return 0;
    asm volatile(
        "fence.proxy.async;\ncp.async.bulk.global.shared::cta.bulk_group [%0], [%1], "
        "%2;\ncp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;" ::"l"(p.own_global()),
        "r"(p.own_shared()), "r"(16 * p.o.count)
        : "memory");
#endif
    return 0;
  }
};

struct barrier {
  __device__ static unsigned run([[maybe_unused]] places p) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0)
      asm volatile(
          "mbarrier.init.shared.b64 [%0], 3;\nmbarrier.arrive.shared.b64 _, [%0];\nmbarrier.inval.shared.b64 "
          "[%0];" ::"r"(p.own_shared())
          : "memory");
#endif
    return 0;
  }
};

template <int Matrices>
struct matrix_rows {
  __device__ static unsigned run([[maybe_unused]] places p) {
    uint4 r{};
#if __CUDA_ARCH__ >= 900
    if (Matrices == 1)
      asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(r.x) : "r"(p.own_shared()));
    if (Matrices == 2)
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                   : "=r"(r.x), "=r"(r.y)
                   : "r"(p.own_shared()));
    if (Matrices == 4)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
                   : "r"(p.own_shared()));
    if (Matrices == -2)
      asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %1};" ::"r"(p.own_shared()), "r"(7)
                   : "memory");
#endif
    return digest(r);
  }
};

namespace wmma = nvcuda::wmma;

template <class Use, int M, int N, class T, class Layout>
struct fragment_load {
  __device__ static unsigned run(places p) {
    wmma::fragment<Use, M, N, 16, T, Layout> part;
    wmma::load_matrix_sync(part, reinterpret_cast<const T*>(p.global + p.o.global), p.o.stride / sizeof(T));
    return digest(part.x);
  }
};

template <int M, int N, wmma::layout_t Layout>
struct accumulator_copy {
  __device__ static unsigned run(places p) {
    wmma::fragment<wmma::accumulator, M, N, 16, __half> part;
    wmma::load_matrix_sync(part, reinterpret_cast<const __half*>(p.global + p.o.global), p.o.stride / 2,
                           Layout);
    wmma::store_matrix_sync(reinterpret_cast<__half*>(p.shared + p.o.shared), part, 32, Layout);
    return 0;
  }
};

extern __shared__ __align__(128) char shared_area[];

template <class Access>
__global__ void probe(char* global, unsigned* results, operands o) {
  results[threadIdx.x] = Access::run({global, shared_area, o});
}

template <class Access>
__global__ void probe_by_data(char* global, unsigned* results, const operands* o) {
  results[threadIdx.x] = Access::run({global, shared_area, *o});
}

// Block k flips byte k, and the last none.
template <class Access>
__global__ void observe(char* states, operands o) {
  char* const state = states + std::size_t{blockIdx.x} * state_bytes;
  for (unsigned i = threadIdx.x; i < 2 * area_bytes; i += 32)
    (i < area_bytes ? state[i] : shared_area[i - area_bytes]) =
        static_cast<char>((i * 2654435761U >> 13) ^ (i == blockIdx.x ? 0x55 : 0));
  __threadfence();
  __syncthreads();
  reinterpret_cast<unsigned*>(state + 2 * area_bytes)[threadIdx.x] = Access::run({state, shared_area, o});
  __syncthreads();
  for (unsigned i = threadIdx.x; i < area_bytes; i += 32) state[area_bytes + i] = shared_area[i];
}

pf::byte_range touched_in(const std::vector<char>& states, int area) {
  const char* const unflipped = &states[2 * area_bytes * state_bytes];
  pf::byte_range touched;
  for (int i = area_bytes - 1; i >= 0; --i) {
    const int byte = area * area_bytes + i;
    std::vector<char> state(&states[byte * state_bytes], &states[(byte + 1) * state_bytes]);
    const bool was_changed = unflipped[byte] != static_cast<char>(byte * 2654435761U >> 13);
    state[byte] ^= 0x55;
    if (was_changed || !std::equal(state.begin(), state.end(), unflipped))
      touched = {i, std::max<long long>(touched.end, i + 1)};
  }
  return touched;
}

// Arrays that end with the reach must pass their guards, and those that are `cut` bytes shorter must not.
template <class Kernel>
void check_guards(const Kernel& kernel, const operands& o, long long global_end, long long shared_end,
                  int cut) {
  const device_array<char> global(area_bytes);
  const device_array<unsigned> results(32);
  const device_array<operands> loaded;
  REQUIRE_CUDA(cudaMemcpy(loaded.get(), &o, sizeof(o), cudaMemcpyHostToDevice));
  const auto outcome_with = [&](long long global_bytes, long long shared_bytes) {
    kernel.configure(pf::grid(1), pf::block(32), pf::shared<char>(shared_bytes))(
        pf::buffer(global.get(), global_bytes), results.get(), loaded.get());
    return thrown_by([] { pf::synchronize(); });
  };
  expect_ok(outcome_with(global_end, shared_end));
  if (global_end > 0)
    expect_refusal(outcome_with(global_end - cut, shared_end), pf::errc::pointer, {"A guard stopped"});
  if (shared_end > 0)
    expect_refusal(outcome_with(global_end, shared_end - cut), pf::errc::shared_memory, {"A guard stopped"});
}

TEST_CASE_TEMPLATE("the dry run's reach is the GPU's, and a guard's too", Access, load_and_store<char>,
                   load_and_store<short>, load_and_store<float>, load_and_store<double>,
                   load_and_store<short2>, load_and_store<int4>, load_and_store<double2>, atomic<unsigned>,
                   atomic<unsigned long long>, async_copy<4>, async_copy<8>, async_copy<16>, bulk_copy,
                   barrier, matrix_rows<1>, matrix_rows<2>, matrix_rows<4>, matrix_rows<-2>,
                   fragment_load<wmma::matrix_a, 16, 16, __half, wmma::row_major>,
                   fragment_load<wmma::matrix_a, 32, 8, __half, wmma::row_major>,
                   fragment_load<wmma::matrix_a, 8, 32, __half, wmma::col_major>,
                   fragment_load<wmma::matrix_b, 32, 8, __half, wmma::row_major>,
                   fragment_load<wmma::matrix_b, 8, 32, signed char, wmma::col_major>,
                   accumulator_copy<16, 16, wmma::mem_row_major>,
                   accumulator_copy<32, 8, wmma::mem_col_major>) {
  const device_array<char> states((2 * area_bytes + 1) * state_bytes);
  std::mt19937 random(1);
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  for (int trial = 0; trial < 6; ++trial) {
    const operands o{32 * below(16), 32 * below(16), 32 + 16 * below(2), 1 + below(32)};
    INFO(o.global, " ", o.shared, " ", o.stride, " ", o.count);
    pf::kernel<observe<Access>, pf::extern_shared<char>, pf::skip_dry_run>{}.configure(
        pf::grid(2 * area_bytes + 1), pf::block(32), pf::shared<char>(area_bytes))(states.get(), o);
    const std::vector<char> seen = states.read();
    const pf::dry_report report =
        pf::dry_run(pf::kernel<probe<Access>, pf::extern_shared<char>>{},
                    pf::options(pf::grid(1), pf::block(32), pf::shared<char>(area_bytes)),
                    pf::pretend<char>(area_bytes), pf::pretend<unsigned>(32), o);
    expect_clean(report);
    const pf::byte_range said[] = {report.reach(1), report.shared_reach()};
    for (int area = 0; area < 2; ++area) {
      INFO("area ", area);
      CHECK(said[area].begin == touched_in(seen, area).begin);
      CHECK(said[area].end == touched_in(seen, area).end);
    }
    // An atomic of 4 B may stand for a smaller one.
    const int cut = std::is_same_v<Access, atomic<unsigned>> ? 4 : 1;
    check_guards(pf::kernel<probe_by_data<Access>, pf::extern_shared<char>>{}, o, said[0].end, said[1].end,
                 cut);
  }
}

}  // namespace accesses
