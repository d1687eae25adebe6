// Built both optimised and with -G, which lays shared memory out differently.
#include <support/gpu.hpp>

#include <cstdint>

namespace {

// Fills every array with its number, and then counts the elements that still hold it and are aligned.
template <class T, unsigned long Alignment>
__device__ void fill(pf::shared_span<T, Alignment> span, int number) {
  for (T& element : span) element = static_cast<T>(number);
}

template <class T, unsigned long Alignment>
__device__ int count_intact(pf::shared_span<T, Alignment> span, int number) {
  // Volatile, or the compiler would fold the test from the alignment that it assumes.
  const volatile auto address = reinterpret_cast<std::uintptr_t>(span.data());
  int intact = 0;
  for (unsigned i = 0; i < span.size(); ++i) intact += span[i] == static_cast<T>(number);
  return address % Alignment == 0 ? intact : -1000000;
}

__global__ void five_arrays(int* out, pf::shared_span<char, 1> a, pf::shared_span<double, 8> b,
                            pf::shared_span<short> c, pf::shared_span<float, 1024> d,
                            pf::shared_span<int, 128> e) {
  __shared__ volatile char fixed[10];
  fixed[threadIdx.x] = 6;
  fill(a, 1), fill(b, 2), fill(c, 3), fill(d, 4), fill(e, 5);
  *out = count_intact(a, 1) + count_intact(b, 2) + count_intact(c, 3) + count_intact(d, 4) +
         count_intact(e, 5) + (fixed[0] - 6);
}

__global__ void strictest_first(int* out, pf::shared_span<int, 1024> a, pf::shared_span<int> b) {
  __shared__ volatile char fixed[10];
  fixed[threadIdx.x] = 3;
  fill(a, 1), fill(b, 2);
  *out = count_intact(a, 1) + count_intact(b, 2) + (fixed[0] - 3);
}

TEST_CASE("the most aligned span may come first") {
  const device_array<int> out;
  for (const int n : {1, 256, 1000}) {
    pf::kernel<strictest_first>{}.configure(pf::grid(2), pf::block(1), pf::shared<int>(n),
                                            pf::shared<int>(n))(out.get());
    CHECK(out.first() == 2 * n);
  }
}

TEST_CASE("five shared arrays, each aligned, some empty") {
  const device_array<int> out;
  for (const int n : {0, 1, 3, 257, 3001}) {
    pf::kernel<five_arrays, pf::static_shared<char[10]>>{}.configure(
        pf::grid(1), pf::block(1), pf::shared<char>(n), pf::shared<double>(n), pf::shared<short>(n / 2),
        pf::shared<float>(n), pf::shared<int, 7>())(out.get());
    CHECK(out.first() == 3 * n + n / 2 + 7);
  }
}

}  // namespace
