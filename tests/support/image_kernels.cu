// Built as a cubin, a fatbin and PTX for the library tests.
#include <preflight/shared_span.cuh>

extern "C" __global__ void set_c(float* out, float value) { *out = value; }

__global__ void set(float* out, float value) { *out = value; }

namespace left {
__global__ void twin(int* out) { *out = 1; }
__global__ void only_left(int* out) { *out = 3; }
}  // namespace left

namespace right {
__global__ void twin(int* out) { *out = 2; }
}  // namespace right

template <int N>
__global__ void scan(int* out) {
  *out = N;
}
template __global__ void scan<4>(int*);
template __global__ void scan<8>(int*);

template <class T>
__global__ void span_size(int* out, preflight::shared_span<T> span) {
  span[span.size() - 1] = 1;
  *out = static_cast<int>(span.size());
}
template __global__ void span_size<float>(int*, preflight::shared_span<float>);

__global__ void slow(int* out) {
  const long long start = clock64();
  while (clock64() - start < 100000000) {
  }
  *out = 5;
}
