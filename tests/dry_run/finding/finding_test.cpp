// The dry run finds the PTX of just the kernel that would run, however its file was built.
#include "dry_run/finding/part.hpp"
#include "dry_run/fits.hpp"

namespace {

enum build {
  plain,
  compressed,
  by_lz4,
  with_lines,
  relocatable,
  in_library,
  older_ptx,
  without_ptx,
  beside_other_ptx
};

pf::dry_report run(const pf::kernel_ref<void(float*)>& kernel, int length, int sm = 90) {
  return pf::dry_run(kernel, pf::options(pf::grid(1), pf::block(32), pf::profile(sm)),
                     pf::pretend<float>(length));
}

template <build Number>
void expect_found() {
  const built_part own = part<Number>();
  for (const auto& kernel : {own.in_unnamed_namespace, own.declared_static}) {
    expect_clean(run(kernel, 32 + Number));
    expect_refusal(run(kernel, 31 + Number).status(), pf::errc::pointer, {"_fill at finding_test.cpp"});
  }
}

TEST_CASE("in the program") { expect_found<plain>(); }
TEST_CASE("compressed as the toolkit prefers") { expect_found<compressed>(); }
TEST_CASE("compressed by LZ4") { expect_found<by_lz4>(); }
TEST_CASE("in a cubin with -lineinfo") { expect_found<with_lines>(); }
TEST_CASE("in a cubin, with the lines that ptxas has moved out of it") {
  const built_part own = part<with_lines>();
  expect_refusal(run(own.in_unnamed_namespace, 1).status(), pf::errc::pointer, {"See part.cu:10."});
  expect_refusal(run(own.declared_static, 1).status(), pf::errc::pointer, {"See part.cu:14."});
}
TEST_CASE("in relocatable code") { expect_found<relocatable>(); }
TEST_CASE("in a shared library") { expect_found<in_library>(); }
TEST_CASE("as an older architecture's, which the driver would compile") { expect_found<older_ptx>(); }

TEST_CASE("no PTX, or PTX that is not the source of the code, is a false report that names the flag") {
  expect_not_analysed(run(part<without_ptx>().declared_static, 1),
                      "it has no PTX. Add -gencode arch=compute_90,code=compute_90, or -lineinfo.");
  expect_not_analysed(run(part<beside_other_ptx>().declared_static, 1),
                      "its PTX is for compute_80, which is not the source");
  CHECK(run(part<beside_other_ptx>().declared_static, 1, 86).status().code() == pf::errc::pointer);
  expect_not_analysed(run(part<plain>().declared_static, 1, 80), "compute_80");
}

}  // namespace
