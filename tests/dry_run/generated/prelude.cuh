// What a generated kernel is written in. One body serves a kernel that touches memory, a twin that records
// what it would touch, and the same on the CPU. It includes nothing, for NVRTC.
#pragma once

#define ANYWHERE __host__ __device__ inline

namespace generated {

struct place {
  int tx, ty, tz;  // the thread
  int bx, by, bz;  // its block
  int dx, dy, dz;  // the block's lengths
  int gx, gy, gz;  // the grid's

  __host__ __device__ int flat() const { return (tz * dy + ty) * dx + tx; }
  __host__ __device__ int global() const { return bx * dx + tx; }
};

struct sizes {
  int n, m, p, q;
};

enum array { input, output, staged, array_count };

// In elements. `high` stays below `low` for an array that is not touched.
struct true_reach {
  long long low[array_count] = {1LL << 60, 1LL << 60, 1LL << 60};
  long long high[array_count] = {-(1LL << 60), -(1LL << 60), -(1LL << 60)};
};

ANYWHERE int least(int a, int b) { return a < b ? a : b; }
ANYWHERE int most(int a, int b) { return a > b ? a : b; }
__host__ __device__ __noinline__ inline int called(int a, int b, int c) { return a * c + b; }
ANYWHERE int from_table(int place, int a, int b) {
  const int table[] = {a, 7, b, a / 2};
  return table[place & 3];
}
ANYWHERE int datum_at(int i) { return (i & 63) * 37 % 11; }

template <class Function>
ANYWHERE int shuffled(place c, const Function& f, int lane) {
#if defined(__CUDA_ARCH__)
  return __shfl_sync(~0U, f(c), lane);
#else
  const int other = c.flat() / 32 * 32 + lane % 32;
  c.tx = other % c.dx;
  c.ty = other / c.dx % c.dy;
  c.tz = other / c.dx / c.dy;
  return f(c);
#endif
}

struct recording {
  true_reach seen;

  __host__ __device__ void note(array which, long long index, int count = 1) {
    if (index < seen.low[which]) seen.low[which] = index;
    if (index + count > seen.high[which]) seen.high[which] = index + count;
  }
  __host__ __device__ static int datum(int i) { return datum_at(i); }
  template <class Index>
  __host__ __device__ void read(Index i) {
    note(input, i);
  }
  template <class Index>
  __host__ __device__ void read_four(Index i) {
    note(input, 4LL * i, 4);
  }
  template <class Index>
  __host__ __device__ void write(Index i) {
    note(output, i);
  }
  template <class Index>
  __host__ __device__ void add(Index i) {
    note(output, i);
  }
  template <class Index>
  __host__ __device__ void stage(Index i) {
    note(staged, i);
  }
};

extern __shared__ float staging[];

// Its accesses are inlined under -G too, so that each has a PTX statement of its own.
struct touching {
  const float* in;
  float* out;
  const int* data;
  float sum;

  __device__ int datum(int i) const { return data[i & 63]; }
  template <class Index>
  __device__ __forceinline__ void read(Index i) {
    sum += in[i];
  }
  template <class Index>
  __device__ __forceinline__ void read_four(Index i) {
    const float4 four = reinterpret_cast<const float4*>(in)[i];
    sum += four.x + four.y + four.z + four.w;
  }
  template <class Index>
  __device__ __forceinline__ void write(Index i) {
    out[i] = sum;
  }
  template <class Index>
  __device__ __forceinline__ void add(Index i) {
    atomicAdd(out + i, sum);
  }
  template <class Index>
  __device__ __forceinline__ void stage(Index i) {
    sum += staging[i];
  }
};

__device__ inline place own_place() {
  const auto as_int = [](unsigned x) { return static_cast<int>(x); };
  return {as_int(threadIdx.x), as_int(threadIdx.y), as_int(threadIdx.z), as_int(blockIdx.x),
          as_int(blockIdx.y),  as_int(blockIdx.z),  as_int(blockDim.x),  as_int(blockDim.y),
          as_int(blockDim.z),  as_int(gridDim.x),   as_int(gridDim.y),   as_int(gridDim.z)};
}

template <class Body>
__global__ void touch(const float* in, float* out, const int* data, float* sink, sizes s) {
  touching memory{in, out, data, 0};
  Body::run(memory, own_place(), s.n, s.m, s.p, s.q);
  *sink = memory.sum;
}

template <class Body>
__global__ void record(true_reach* all, sizes s) {
  recording memory;
  Body::run(memory, own_place(), s.n, s.m, s.p, s.q);
  for (int i = 0; i < array_count; ++i) {
    if (memory.seen.low[i] < all->low[i]) atomicMin(&all->low[i], memory.seen.low[i]);
    if (memory.seen.high[i] > all->high[i]) atomicMax(&all->high[i], memory.seen.high[i]);
  }
}

}  // namespace generated
