// Bad shapes are refused before the device is asked anything, so these run without one.
#include <cstdint>
#include <limits>
#include <preflight/matvec.cuh>
#include <string>
#include <vector>

#include "matvec/guarded_array.cuh"

namespace {

constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();

template <class... Arguments>
void check_matvec_refused(const std::string& words, Arguments... arguments) {
  check_refused([&] { return pf::matvec<float>(arguments...); }, pf::errc::argument, words);
}

void check_stencil_refused(const std::string& words, std::int64_t rows, std::int64_t cols, std::int64_t b,
                           const std::vector<pf::stencil_offset>& offsets) {
  check_refused([&] { return pf::block_stencil<float>(rows, cols, b, offsets); }, pf::errc::argument, words);
}

}  // namespace

TEST_CASE("matvec names what is wrong with a shape") {
  check_matvec_refused("rows is -1", -1, 4, pf::row_major);
  check_matvec_refused("cols is -4", 1, -4, pf::col_major);
  check_matvec_refused("leading dimension is 4, but a row-major matrix with 5 cols", 3, 5, pf::row_major, 4);
  check_matvec_refused("leading dimension is 2, but a column-major matrix with 3 rows", 3, 5, pf::col_major,
                       2);
  check_matvec_refused("leading dimension is -8", 0, 0, pf::row_major, -8);
  check_matvec_refused("over the limit", huge, huge, pf::row_major);
  check_matvec_refused("over the limit", 1, huge, pf::row_major);
  check_matvec_refused("over the limit", 2, 2, pf::col_major, huge);
}

TEST_CASE("a refusal names the line that makes the product") {
  const std::string here = " at refusal_test.cu:" + std::to_string(__LINE__ + 1) + ": ";
  check_refused([] { return pf::matvec<float>(-1, 4, pf::row_major); }, pf::errc::argument, "matvec" + here);
  const pf::call_site site("src/solver.cu", 41);
  check_matvec_refused("matvec at solver.cu:41: rows", -1, 4, pf::row_major, 4, site);
  check_refused([&] { return pf::block_stencil<float>(1, 1, 0, {}, site); }, pf::errc::argument,
                "block_stencil at solver.cu:41: ");
}

TEST_CASE("block_stencil names the limit that is exceeded") {
  check_stencil_refused("field_rows is -1", -1, 4, 4, {{0, 0}});
  check_stencil_refused("field_cols is -2", 4, -2, 4, {{0, 0}});
  check_stencil_refused("b is 0, but must be from 1 to 64", 4, 4, 0, {{0, 0}});
  check_stencil_refused("b is 65, but must be from 1 to 64", 4, 4, 65, {{0, 0}});
  check_stencil_refused("50 offsets, but at most 49", 4, 4, 4, std::vector<pf::stencil_offset>(50));
  check_stencil_refused("offsets[1] is {5, 0}", 4, 4, 4, {{-4, 4}, {5, 0}});
  check_stencil_refused("offsets[0] is {0, -5}", 4, 4, 4, {{0, -5}});
  check_stencil_refused("over the limit", huge, huge, 4, {{0, 0}});
}

TEST_CASE("a good shape is accepted, or refused only for want of a GPU") {
  const auto make_matvec = [] { return pf::matvec<float>(3, 5, pf::col_major, 3); };
  const auto make_stencil = [] {
    return pf::block_stencil<float>(4, 4, 64, std::vector<pf::stencil_offset>(49, {4, -4}));
  };
  int devices = 0;
  if (cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0) {
    CHECK_NOTHROW(make_matvec());
    CHECK_NOTHROW(make_stencil());
  } else {
    check_refused(make_matvec, pf::errc::no_device, "cannot find a GPU");
    check_refused(make_stencil, pf::errc::no_device, "cannot find a GPU");
  }
}
