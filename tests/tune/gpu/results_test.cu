// The tuner compares each candidate's result with the first candidate's.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <tune/gpu/common.cuh>

namespace {

// Element 77 is too large by `Millionths` of itself.
template <int Millionths, class T = float>
__global__ void nearly_twice(const T* in, T* out, int n) {
  const int i = global_index();
  if (i < n)
    out[i] = static_cast<T>(static_cast<float>(in[i]) * (i == 77 || i == 4000 ? 2 + 2e-6F * Millionths : 2));
}

template <class T>
__global__ void all_but_last(const T* in, T* out, int n) {
  if (const int i = global_index(); i < n - 1) out[i] = static_cast<T>(2 * static_cast<float>(in[i]));
}

TEST_CASE("a wrong but fast candidate is rejected with its first differing element") {
  const filled_array<float> in(ramp());
  const device_array<float> out(length);
  doubling tuner("twice");
  tuner.add("right", pf::kernel<twice<30>>{}, cover_n)
      .add("wrong", pf::kernel<nearly_twice<250000>>{}, cover_n);
  const auto tune = [&] { return tuner.tune(in.all(), pf::buffer(out.get(), length), length); };
  CHECK(tune().best() == "right");
  expect_refusal(result_of(tune(), "wrong").status, pf::errc::descriptor,
                 {"element 77 of argument 2 is 195", "\"right\" gives 156"});
  CHECK(result_of(tune(), "wrong").timing.samples == 0);

  tuner.tolerance<double>(0.3);
  CHECK(tune().best() == "right");
  tuner.tolerance<float>(0.3);
  CHECK(tune().best() == "wrong");
  tuner.tolerance<float>(0, 30);
  CHECK(tune().best() == "right");
  tuner.ignore(2);
  CHECK(tune().best() == "wrong");
}

// `Near` is within the type's default tolerance, and `Far` is not.
template <class T, int Near, int Far>
void expect_compared() {
  std::vector<T> answer = ramp<T>(-49);
  const filled_array<T> in(answer);
  for (T& each : answer) each = static_cast<T>(2 * static_cast<float>(each));
  const filled_array<T> out(answer);
  pf::tuner<void(const T*, T*, int)> tuner("twice");
  tuner.add("first", pf::kernel<twice<0, T>>{}, cover_n)
      .add("near", pf::kernel<nearly_twice<Near, T>>{}, cover_n)
      .add("far", pf::kernel<nearly_twice<Far, T>>{}, cover_n)
      .add("skips", pf::kernel<all_but_last<T>>{}, cover_n);
  const pf::tuning result = tuner.tune(in.all(), out.all(), length);
  expect_ok(result_of(result, "near").status);
  expect_refusal(result_of(result, "far").status, pf::errc::descriptor, {"element 77 of", "gives 56."});
  expect_refusal(result_of(result, "skips").status, pf::errc::descriptor,
                 {"skips a write", "element 4999 of argument 2", "which \"first\" writes"});
}

TEST_CASE("each type has its tolerance, and a skipped write shows though the output holds the answer") {
  expect_compared<float, 10, 1000>();
  expect_compared<double, 0, 1>();
  expect_compared<__half, 1000, 20000>();
  expect_compared<__nv_bfloat16, 8000, 60000>();
  expect_compared<short, 0, 20000>();
}

// Each thread doubles what its neighbour has staged.
template <bool HasBarrier>
__global__ void through_tile(const float* in, float* out, int n) {
  __shared__ float tile[128];
  const int own = global_index();
  tile[127 - threadIdx.x] = in[min(own ^ 127, n - 1)];
  if (HasBarrier) __syncthreads();
  if (own < n) out[own] = 2 * tile[threadIdx.x];
}

TEST_CASE("a candidate that races is refused, and never stands as the reference") {
  const filled_array<float> in(ramp());
  const filled_array<float> out(ramp());
  doubling tuner("twice");
  tuner.add("right", pf::kernel<twice<30>>{}, cover_n)
      .add("races", pf::kernel<through_tile<false>>{}, cover_n)
      .add("waits", pf::kernel<through_tile<true>>{}, cover_n);
  const pf::tuning result = tuner.tune(in.all(), out.all(), length);
  expect_refusal(result_of(result, "races").status, pf::errc::race, {"Add __syncthreads()"});
  CHECK(result.best() == "waits");

  doubling reversed("twice");
  reversed.add("races", pf::kernel<through_tile<false>>{}, cover_n)
      .add("waits", pf::kernel<through_tile<true>>{}, cover_n);
  expect_refusal(thrown_by([&] { reversed.tune(in.all(), out.all(), length); }), pf::errc::race,
                 {"\"races\", is the reference"});
}

__global__ void skips_zeros(const float* in, float* out, int n) {
  if (const int i = global_index(); i < n && in[i] != 0) out[i] = 2 * in[i];
}

__global__ void not_a_number(const float* in, float* out, int n) {
  if (const int i = global_index(); i < n) out[i] = i == 9 ? __int_as_float(0x7fffffff) : 2 * in[i];
}

TEST_CASE(
    "a zero that is not written and a NaN are caught, and elements that no candidate writes are ignored") {
  const filled_array<float> in(ramp(0));
  const device_array<float> out(length);
  doubling tuner("twice");
  tuner.add("first", pf::kernel<twice<0>>{}, cover_n).add("same", pf::kernel<twice<30>>{}, cover_n);
  tuner.add("skips", pf::kernel<skips_zeros>{}, cover_n).add("nan", pf::kernel<not_a_number>{}, cover_n);
  const pf::tuning result = tuner.tune(in.all(), pf::buffer(out.get(), length), length / 2);
  expect_ok(result_of(result, "same").status);
  expect_refusal(result_of(result, "skips").status, pf::errc::descriptor, {"skips a write", "element 0 of"});
  expect_refusal(result_of(result, "nan").status, pf::errc::descriptor, {"element 9 of argument 2 is nan"});
}

template <int Stride>
__global__ void add_up(const float* in, float* total, int n) {
  if (const int i = global_index(); i < n) atomicAdd(total, in[i * Stride % n] / 7);
}

TEST_CASE("candidates that add to their output in another order agree") {
  const filled_array<float> in(ramp());
  const device_array<float> total;
  doubling tuner("sum");
  tuner.add("in order", pf::kernel<add_up<1>>{}, cover_n).add("strided", pf::kernel<add_up<7>>{}, cover_n);
  tuner.add("some twice", pf::kernel<add_up<10>>{}, cover_n);
  const pf::tuning result = tuner.tune(in.all(), pf::buffer(total.get(), 1), length);
  expect_ok(result_of(result, "strided").status);
  expect_refusal(result_of(result, "some twice").status, pf::errc::descriptor, {"element 0"});
  CHECK(total.first() == 0);
}

// It reads its indices through a pointer that is not const.
template <int Microseconds>
__global__ void gather(int* indices, float* data, int n) {
  spin(Microseconds);
  const int i = global_index();
  if (i >= n) return;
  if (indices[i] != 1 + i % 100) __trap();
  data[i] = static_cast<float>(indices[i]);
}

TEST_CASE("an input is never perturbed, though its pointer is not const") {
  const filled_array<int> indices(ramp<int>());
  const filled_array<float> data(ramp());
  pf::tuner<void(int*, float*, int)> tuner("gather");
  tuner.add("slow", pf::kernel<gather<30>>{}, cover_n).add("fast", pf::kernel<gather<0>>{}, cover_n);
  CHECK(tuner.tune(indices.all(), data.all(), length).best() == "fast");
}

}  // namespace
