// Tests which arguments are accepted, by type and by value.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <doctest/doctest.h>
#include <preflight/check/argument_checks.hpp>

#include <array>
#include <atomic>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

namespace pf = preflight;

// User-defined numbers: one that converts like PyTorch's half, one that wraps a __half, and an integer.
struct converting_half {
  converting_half(float value) : kept(__float2half(value)) {}
  operator float() const { return __half2float(kept); }
  __half kept;
};
// NOLINTNEXTLINE(readability-identifier-naming): PyTorch's, which needs no number_like
struct c10::Half : converting_half {
  using converting_half::converting_half;
};
struct holding_half {
  __half kept;
};
struct row_index {
  int value;
};
template <>
struct pf::number_like<converting_half> {
  using type = __half;
};
template <>
struct pf::number_like<holding_half> {
  using type = __half;
};
template <>
struct pf::number_like<row_index> {
  using type = int;
};

namespace {

template <class Parameter, class Given>
constexpr bool passes = pf::detail::is_allowed(pf::detail::classify<Parameter, Given>());

struct base {
  int a;
};
struct derived : base {
  int b;
};
struct metres {
  explicit metres(float /*value*/) {}
};
struct ratio {
  ratio(float /*value*/) {}
};
enum small_enum : short { first };
enum class scoped { first };

static_assert(passes<const float*, float*> && passes<void*, float*> && passes<float*, std::nullptr_t>);
static_assert(passes<float*, float (&)[4]> && passes<const void*, const int*>);
static_assert(passes<long, int> && passes<double, float> && passes<std::size_t, int> &&
              passes<int, unsigned>);
static_assert(passes<int, bool> && passes<int, small_enum> && passes<scoped, scoped> && passes<ratio, float>);
static_assert(passes<__half2, __half2> && passes<std::pair<int, int>, std::pair<int, int>&>);

static_assert(!passes<float*, double*> && !passes<base*, derived*> && !passes<float*, const float*> &&
              !passes<float*, void*>);
static_assert(!passes<float*, std::vector<float>&> && !passes<float*, std::array<float, 4>&> &&
              !passes<float*, std::unique_ptr<float>&>);
static_assert(!passes<bool, int*> && !passes<bool, int> && !passes<int*, int> && !passes<int, scoped>);
static_assert(!passes<int, long> && !passes<float, double> && !passes<float, int> && !passes<int, float> &&
              !passes<double, int>);
static_assert(!passes<__half, float> && !passes<float, __half> && !passes<int, __half> &&
              !passes<float4, float>);
static_assert(!passes<metres, float> && !passes<ratio, double> && !passes<base, derived> &&
              !passes<int, std::atomic<long>&>);

template <class Parameter, class Given>
bool fits(Given given) {
  return pf::detail::argument<1, Parameter>(given).lost().position == 0;
}

static_assert(!passes<converting_half, float> && !passes<float, converting_half> &&
              !passes<converting_half, __nv_bfloat16> && !passes<row_index, long> &&
              !passes<float, row_index>);
static_assert(!passes<c10::Half, float> && !passes<float, c10::Half> && passes<c10::Half, __half>);
static_assert(passes<converting_half, __half> && passes<__half, holding_half> && passes<long, row_index> &&
              passes<row_index, short>);

template <class Parameter, class Given>
Parameter passed_as(Given given) {
  return *static_cast<Parameter*>(pf::detail::argument<1, Parameter>(given).address());
}

// Builds a double from its bits, since -ffast-math may drop a non-finite constant.
double with_bits(volatile std::uint64_t bits) {
  const std::uint64_t copy = bits;
  double value = 0;
  std::memcpy(&value, &copy, sizeof(value));
  return value;
}
const double infinite = with_bits(0x7FF0ULL << 48);
const double not_a_number = with_bits(0x7FF8ULL << 48);

TEST_CASE("a number_like type follows its built-in type's conversion rules") {
  CHECK(float{passed_as<converting_half>(pf::narrow(0.5))} == 0.5F);
  CHECK(__half2float(passed_as<holding_half>(pf::narrow(3)).kept) == 3);
  CHECK(float{passed_as<converting_half>(holding_half{__float2half(2)})} == 2);
  CHECK(passed_as<int>(pf::narrow(converting_half(7))) == 7);
  CHECK(passed_as<row_index>(pf::narrow(5L)).value == 5);
  CHECK((!fits<converting_half>(pf::narrow(70000.0F)) && !fits<holding_half>(pf::narrow(1e-9)) &&
         !fits<converting_half>(pf::narrow(2049))));
  CHECK((!fits<row_index>(pf::narrow(1L << 40)) && !fits<row_index>(3000000000U) &&
         !fits<unsigned>(row_index{-1})));
}

TEST_CASE("a change of sign is checked by value") {
  CHECK((fits<std::size_t>(0) && fits<std::size_t>(INT_MAX) && !fits<std::size_t>(-1)));
  CHECK((fits<int>(2147483647U) && !fits<int>(2147483648U)));
  CHECK((fits<long>(std::size_t{LONG_MAX}) && !fits<long>(SIZE_MAX)));
}

TEST_CASE("narrow keeps an integer exactly, or refuses") {
  CHECK((fits<int>(pf::narrow(2147483647LL)) && !fits<int>(pf::narrow(2147483648LL))));
  CHECK((fits<int>(pf::narrow(-2147483648LL)) && !fits<int>(pf::narrow(-2147483649LL))));
  CHECK((fits<unsigned>(pf::narrow(4294967295LL)) && !fits<unsigned>(pf::narrow(-1LL))));
  CHECK((fits<bool>(pf::narrow(1)) && !fits<bool>(pf::narrow(2))));
  CHECK((fits<int>(pf::narrow(3.0)) && !fits<int>(pf::narrow(3.5)) && !fits<int>(pf::narrow(not_a_number))));
  CHECK((fits<float>(pf::narrow(16777216)) && !fits<float>(pf::narrow(16777217))));
}

TEST_CASE("narrow rounds a real number, but not to infinity or zero") {
  CHECK((fits<float>(pf::narrow(0.1)) && fits<float>(pf::narrow(infinite)) &&
         fits<float>(pf::narrow(not_a_number))));
  CHECK((!fits<float>(pf::narrow(1e39)) && !fits<float>(pf::narrow(1e-60))));
  CHECK((fits<__half>(pf::narrow(65504.0F)) && !fits<__half>(pf::narrow(70000.0F))));
  CHECK((!fits<float>(pf::narrow(1e300)) && !fits<float>(pf::narrow(-1e300)) &&
         !fits<double>(pf::narrow(1e400L))));
  CHECK((fits<__nv_bfloat16>(pf::narrow(1e38)) && !fits<__nv_bfloat16>(pf::narrow(1e39)) &&
         !fits<long>(pf::narrow(infinite))));
}

TEST_CASE("a bit-field is accepted as an argument") {
  const struct {
    int field : 4;
  } packed{-3};
  const pf::detail::argument<1, int> given(packed.field);
  CHECK(*static_cast<int*>(given.address()) == -3);
}

}  // namespace
