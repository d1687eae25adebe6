// A library built with the released headers and one built with today's, in one process with
// PREFLIGHT_CHECK=1.
#include <released/part.hpp>
#include <support/gpu.hpp>

#ifdef WITH_FAKE_CUDA
#include <runtime/fake_cuda.hpp>
#endif

namespace {

const part parts[] = {old_part(), new_part()};

#ifdef WITH_FAKE_CUDA
fake::kernel compiled[] = {{parts[0].stub, "old"}, {parts[1].stub, "new"}};

int threads_launched(const part& by, int threads, int floats) {
  by.launch(threads, floats, nullptr, nullptr);
  return static_cast<int>(fake::last_launch().config.blockDimX);
}

// Leaves a launch of each part running, and gives the error of a fault.
cudaError_t fault_in_both() {
  for (int i = 0; i < 2; ++i) {
    compiled[i].never_ends = true;
    fake::default_stream().stalled = false;
    parts[i].launch(71 + i, 0, nullptr, nullptr);
  }
  return cudaErrorIllegalAddress;
}

const std::initializer_list<std::string> named = {"block (71, 1, 1)", "block (72, 1, 1)"};
#else
int threads_launched(const part& by, int threads, int floats) {
  const device_array<int> out;
  by.launch(threads, floats, out.get(), nullptr);
  return out.first();
}

// The released part writes through a null pointer.
cudaError_t fault_in_both() {
  parts[0].launch(71, 0, nullptr, nullptr);
  return cudaDeviceSynchronize();
}

const std::initializer_list<std::string> named = {"block (71, 1, 1)"};
#endif

TEST_CASE("each launches and refuses, and its errors are today's pf::error") {
  for (int round = 0; round < 2; ++round) {
    for (const part& each : parts) {
      CHECK(threads_launched(each, 96, 15000) == 96);
      expect_refusal(thrown_by([&] { threads_launched(each, 2000, 0); }), pf::errc::block,
                     {"count_threads at part_code.hpp", "2000"});
      expect_refusal(thrown_by([&] { threads_launched(each, 32, 1 << 20); }), pf::errc::shared_memory,
                     {"float"});
    }
  }
}

TEST_CASE("each names a launch of the other behind a fault") {
  const cudaError_t fault = fault_in_both();
  for (const part& each : parts) expect_refusal(each.diagnose(fault), pf::errc::kernel_fault, named);
}

}  // namespace
