// Which arguments pass, by type and by value.
#include <cuda_fp16.h>
#include <doctest/doctest.h>
#include <preflight/check/argument_gate.hpp>

#include <array>
#include <atomic>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace {

namespace pf = preflight;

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
  CHECK((fits<int>(pf::narrow(3.0)) && !fits<int>(pf::narrow(3.5)) && !fits<int>(pf::narrow(std::nan("")))));
  CHECK((fits<float>(pf::narrow(16777216)) && !fits<float>(pf::narrow(16777217))));
}

TEST_CASE("narrow rounds a real number, but not to infinity or zero") {
  CHECK((fits<float>(pf::narrow(0.1)) && fits<float>(pf::narrow(HUGE_VAL)) &&
         fits<float>(pf::narrow(std::nan("")))));
  CHECK((!fits<float>(pf::narrow(1e39)) && !fits<float>(pf::narrow(1e-60))));
  CHECK((fits<__half>(pf::narrow(65504.0F)) && !fits<__half>(pf::narrow(70000.0F))));
}

TEST_CASE("a bit-field passes") {
  const struct {
    int field : 4;
  } packed{-3};
  const pf::detail::argument<1, int> given(packed.field);
  CHECK(*static_cast<int*>(given.address()) == -3);
}

}  // namespace
