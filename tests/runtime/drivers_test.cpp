// Runs with PREFLIGHT_CHECK=1, once for each FAKE_DRIVER. A launch must work wherever <<<>>> would, or report
// what the driver lacks.
#include <preflight/library.hpp>
#include <runtime/fake/entries.hpp>
#include <support/expect.hpp>

namespace {

void step(int* /*out*/) {}

fake::kernel compiled{reinterpret_cast<const void*>(step), "step"};

TEST_CASE("a driver that is too old is reported" * doctest::skip(!fake::driver_is("11.8"))) {
  expect_refusal(pf::kernel<step>{}.configure(pf::grid(1), pf::block(1)).status(), pf::errc::no_device,
                 {"CUDA 12.0 or later", "cuLaunchKernelEx"});
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_SUITE("a supported driver" * doctest::skip(fake::driver_is("11.8"))) {
  TEST_CASE("launches and nodes work") {
    const fake::stream stream{&fake::primary_context(fake::large)};
    const auto plan = pf::kernel<step>{}.configure(pf::fill_device(), pf::block(1024), stream);
    expect_ok(plan.try_launch(nullptr));
    CHECK(fake::last_launch().config.gridDimX == 2 * 132);
    int on_host = 0;
    expect_refusal(plan.try_launch(&on_host), pf::errc::pointer, {"pageable"});

    cudaGraphNode_t node = plan.add_node(fake::graph(), {}, nullptr);
    node = plan.add_node(fake::graph(), {node}, nullptr);
    const pf::status overlapping = pf::kernel<step>{}
                                       .configure(pf::grid(1), pf::block(1), pf::overlap_previous(), stream)
                                       .try_add_node(node, fake::graph(), {node}, nullptr);
    fake::driver_is("12.0") ? expect_refusal(overlapping, pf::errc::unsupported, {"CUDA 12.3"})
                            : expect_ok(overlapping);
    CHECK(cudaGetLastError() == cudaSuccess);
  }

  TEST_CASE("a library loads, or names the driver that it needs") {
    const std::string ptx = ".version 8.0\n.target sm_80\n.entry step() { ret; }";
    const pf::status loaded = thrown_by([&] { pf::library::from_image(ptx.data(), ptx.size()); });
    fake::driver_is("12.0") ? expect_refusal(loaded, pf::errc::unsupported, {"pf::library", "CUDA 12.4"})
                            : expect_ok(loaded);
  }

  TEST_CASE("a green context's stream has its own SMs" *
            doctest::skip(fake::driver_is("12.0") || fake::driver_is("11.8"))) {
    static fake::context green{fake::large, {50}, 16};
    const fake::stream stream{&green};
    cudaSetDevice(fake::small);
    expect_ok(pf::kernel<step>{}.configure(pf::fill_device(), pf::block(1024), stream).try_launch(nullptr));
    CHECK(fake::last_launch().config.gridDimX == 2 * 16);
  }

  TEST_CASE("the faulting launch is identified, even without markers") {
    const fake::stream stuck{&fake::primary_context(fake::large)};
    compiled.never_ends = true;
    pf::kernel<step>{}.configure(pf::grid(77), pf::block(1), stuck)(nullptr);
    expect_refusal(pf::diagnose(cudaErrorIllegalAddress), pf::errc::kernel_fault,
                   {"running", "grid (77, 1, 1)"});
  }
}

}  // namespace
