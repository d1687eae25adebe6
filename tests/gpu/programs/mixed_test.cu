#include <gpu/programs/parts.hpp>
#include <support/gpu.hpp>

namespace {

TEST_CASE("each file keeps its own default stream") {
  const device_array<int> count;
  // Only a launch on the per-thread stream can join this capture.
  const owned_graph captured(cudaStreamPerThread, [&] {
    launch_on_default_per_thread(count.get());
    launch_on_null_per_thread(count.get());
  });
  CHECK(captured.node_count() == 2);

  REQUIRE_CUDA(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed));
  CHECK(add_one_kernel.configure(pf::grid(1), pf::block(1)).try_launch(count.get()).cuda_error() ==
        cudaErrorStreamCaptureImplicit);
  cudaGraph_t broken = nullptr;
  static_cast<void>(cudaStreamEndCapture(cudaStreamPerThread, &broken));
  static_cast<void>(cudaGetLastError());
  CHECK(count.first() == 0);
}

TEST_CASE("files with and without exceptions") {
  const device_array<int> count;
  expect_refusal(try_without_exceptions(2000, count.get()), pf::errc::block, {"no_exceptions.cu"});
  expect_ok(try_without_exceptions(1, count.get()));
  expect_refusal(thrown_by([&] { add_one_kernel.configure(pf::grid(1), pf::block(2000))(count.get()); }),
                 pf::errc::block, {});
  CHECK(count.first() == 1);
}

TEST_CASE("a host-only file launches through a function pointer") {
  const device_array<int> count;
  launch_from_host_file(add_one<int>, count.get());
  CHECK(count.first() == 1);
  expect_refusal(count_kernel{add_one<int>}.configure(pf::grid(0), pf::block(1)).status(), pf::errc::grid,
                 {"add_one<int> at mixed_test.cu"});
}

TEST_CASE("two shared libraries, whose references and errors cross into the program") {
  const device_array<int> count;
  plugin plugins[2];
  open_plugin_1(plugins[0]);
  open_plugin_2(plugins[1]);
  for (const plugin& opened : plugins) {
    opened.launch(1, count.get());
    opened.kernel.configure(pf::grid(1), pf::block(1))(count.get());
    expect_refusal(thrown_by([&] { opened.launch(2000, count.get()); }), pf::errc::block, {"plugin.cu"});
  }
  CHECK(count.first() == 32);
}

TEST_CASE("no code for this GPU") {
  const std::string sm = std::to_string(device_sm());
  expect_refusal(configure_for_other_gpu(), pf::errc::image,
                 {"wrong_architecture at other_gpu.cu", "-gencode arch=compute_" + sm + ",code=sm_" + sm});
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("overlap is refused for code that predates it") {
  expect_refusal(configure_old_ptx(true), pf::errc::unsupported, {"compute_75"});
  expect_ok(configure_old_ptx(false));
}

}  // namespace
