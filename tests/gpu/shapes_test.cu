// Tests the kinds of signature that real kernels have.
#include <cuda_fp16.h>
#include <thrust/device_ptr.h>
#include <support/gpu.hpp>

#include <memory>
#include <utility>

namespace {

template <class Kernel, class... Options>
auto one_thread(const Kernel& kernel, const Options&... options) {
  return kernel.configure(pf::grid(1), pf::block(1), options...);
}

template <class... Values>
__global__ void add_all(double* out, Values... values) {
  *out = (0.0 + ... + values);
}

template <std::size_t Index>
using mixed = std::conditional_t<Index % 3 == 0, char, std::conditional_t<Index % 3 == 1, double, short>>;

template <std::size_t... Index>
void add_indices(double* out, std::index_sequence<Index...> /*indices*/) {
  one_thread(pf::kernel<add_all<mixed<Index>...>>{})(out, static_cast<mixed<Index>>(Index)...);
}

TEST_CASE("a variadic template with 40 parameters") {
  const device_array<double> out;
  add_indices(out.get(), std::make_index_sequence<39>{});
  CHECK(out.first() == 39 * 38 / 2);
}

__global__ void overloaded(int* out) { *out = 1; }
__global__ void overloaded(float* out) { *out = 2; }
constexpr void (*overloaded_for_int)(int*) = overloaded;
__global__ void no_parameters() {}
__global__ void with_default(int* __restrict__ out, const int value = 7) { *out = value; }

TEST_CASE("overloads, no parameters, __restrict__, a default argument and a Thrust pointer") {
  const device_array<int> whole;
  const device_array<float> real;
  one_thread(pf::kernel<overloaded_for_int>{})(whole.get());
  one_thread(pf::kernel_ref<void(float*)>{overloaded})(real.get());
  one_thread(pf::kernel<no_parameters>{})();
  CHECK(whole.first() == 1);
  CHECK(real.first() == 2);
  one_thread(pf::kernel<with_default>{})(whole.get(), 9);
  CHECK(whole.first() == 9);
  one_thread(pf::kernel_ref<void(int*, int)>{with_default})(thrust::device_pointer_cast(whole.get()), 8);
  CHECK(whole.first() == 8);
}

template <class Function>
__global__ void apply(int* out, Function function) {
  *out = function(3);
}

}  // namespace

// nvcc wants an extended lambda in a function whose address can be taken.
void scale_three(int* out, int factor) {
  const auto scale = [factor] __device__(int x) { return factor * x; };
  one_thread(pf::kernel<apply<std::remove_const_t<decltype(scale)>>>{})(out, scale);
}

namespace {

TEST_CASE("an extended lambda") {
  const device_array<int> out;
  scale_three(out.get(), 5);
  CHECK(out.first() == 15);
}

struct table {
  int values[7500];
};

__global__ void look_up(int* out, const __grid_constant__ table big, int index) { *out = big.values[index]; }

TEST_CASE("a 30 KB struct as a __grid_constant__") {
  const device_array<int> out;
  const auto big = std::make_unique<table>();
  big->values[7499] = 42;
  one_thread(pf::kernel<look_up>{})(out.get(), *big, 7499);
  CHECK(out.first() == 42);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a kernel takes everything by value
__global__ void take_numbers(double* out, std::size_t count, int index, float real, __half2 pair) {
  *out = static_cast<double>(count) + index + real + __half2float(pair.y);
}

TEST_CASE("conversions are checked by value") {
  const device_array<double> out;
  const auto plan = one_thread(pf::kernel<take_numbers>{});
  const __half2 pair = __floats2half2_rn(0, 8);
  expect_refusal(plan.try_launch(out.get(), -1, 0, 0.0F, pair), pf::errc::argument, {"argument 2 is -1"});
  expect_refusal(plan.try_launch(out.get(), 1, pf::narrow(1LL << 40), 0.0F, pair), pf::errc::argument,
                 {"argument 3", "1099511627776"});
  CHECK(out.first() == 0);
  plan(out.get(), 1, pf::narrow(std::size_t{2}), pf::narrow(4.0), pair);
  CHECK(out.first() == 15);
}

TEST_CASE("shared memory that is reserved and unused, or sometimes zero") {
  const device_array<int> out;
  constexpr pf::kernel<with_default, pf::extern_shared<std::byte>> reserving{};
  for (const int bytes : {0, shared_limit()}) {
    const auto plan = one_thread(reserving, pf::shared<std::byte>(bytes));
    plan(out.get(), bytes + 1);
    CHECK(plan.shared_bytes() == static_cast<std::size_t>(bytes));
    CHECK(out.first() == bytes + 1);
  }
}

}  // namespace
