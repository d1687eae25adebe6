// Tests checked mode on the fake driver. Run with PREFLIGHT_CHECK=1.
#include <preflight/preflight.cuh>
#include <runtime/fake_cuda.hpp>
#include <support/expect.hpp>

#include <thread>
#include <vector>

struct only_declared;

namespace {

void with_handles(only_declared* /*state*/, cudaGraphExec_t /*graph*/, cudaStream_t /*stream*/) {}
void quick(const double* /*in*/, int /*number*/) {}
void counted(const double* /*in*/, int /*number*/) {}
void endless(short /*small*/, unsigned /*large*/, double /*real*/, float4 /*vector*/, void* /*pointer*/) {}

fake::kernel compiled_with_handles{reinterpret_cast<const void*>(with_handles), "with_handles"};
fake::kernel compiled_quick{reinterpret_cast<const void*>(quick), "quick"};
fake::kernel compiled_counted{reinterpret_cast<const void*>(counted), "counted"};
fake::kernel compiled_endless{reinterpret_cast<const void*>(endless), "endless"};

pf::status launch_with(CUdeviceptr address, cudaStream_t stream = nullptr) {
  const auto* const pointer = reinterpret_cast<const double*>(address);  // NOLINT(performance-no-int-to-ptr)
  return pf::kernel<quick>{}.configure(pf::grid(1), pf::block(1), stream).try_launch(pointer, 0);
}

TEST_CASE("the usual spellings of on and off") {
  using pf::detail::parse_setting;
  using pf::detail::setting;
  for (const char* on : {"1", "on", "ON", "True", "yes", "Y", " 1\r"})
    CHECK(parse_setting(on) == setting::on);
  for (const char* off : {"0", "off", "FALSE", "no", "n", "", " "}) CHECK(parse_setting(off) == setting::off);
  for (const char* other : {"2", "maybe", "on off", "onononononononononon"})
    CHECK(parse_setting(other) == setting::misspelt);
  CHECK(parse_setting(nullptr) == setting::off);
}

void one_for_each(pf::needs& need, pf::buffer<const double> in, int number) { need.length(in, number); }

TEST_CASE("a buffer must fit its allocation, and a raw pointer's length is the rest of its own") {
  cudaSetDevice(fake::large);
  const auto* const start =
      reinterpret_cast<const double*>(fake::memory_of(fake::large));  // NOLINT(performance-no-int-to-ptr)
  const auto plan = pf::kernel<counted, pf::contract<one_for_each>>{}.configure(pf::grid(1), pf::block(1));
  expect_ok(plan.try_launch(pf::buffer(start + 1, 511), 0));
  expect_refusal(plan.try_launch(pf::buffer(start + 1, 512), 0), pf::errc::pointer,
                 {"longer than its allocation", "4096 B (512 elements)", "4088 B"});
  expect_ok(plan.try_launch(start + 1, 511));
  expect_refusal(plan.try_launch(start + 1, 512), pf::errc::pointer, {"511 double", "contract"});
}

TEST_CASE("a pointer is checked for the launching device") {
  const CUdeviceptr own = fake::memory_of(fake::small);
  const double on_stack = 0;
  cudaSetDevice(fake::small);
  expect_ok(launch_with(own));
  expect_ok(launch_with(own + 4096));
  expect_refusal(launch_with(own + 4104), pf::errc::pointer, {"argument 1", "freed or junk"});
  expect_refusal(launch_with(own + 4), pf::errc::pointer, {"misaligned"});
  expect_refusal(launch_with(fake::memory_of(fake::large)), pf::errc::pointer,
                 {"memory of device 1", "peer access"});
  expect_refusal(launch_with(reinterpret_cast<CUdeviceptr>(&on_stack)), pf::errc::pointer, {"pageable"});
  CHECK(compiled_quick.launches == 2);

  cudaSetDevice(fake::future);
  expect_ok(launch_with(reinterpret_cast<CUdeviceptr>(&on_stack)));
  expect_refusal(launch_with(8), pf::errc::pointer, {"junk"});
}

TEST_CASE("memory with no access is refused") {
  cudaSetDevice(fake::large);
  expect_refusal(launch_with(fake::memory_without_access(fake::large)), pf::errc::pointer,
                 {"cuMemSetAccess"});
}

TEST_CASE("a handle is not checked as memory, and an opaque pointer is only if CUDA knows it") {
  cudaSetDevice(fake::small);
  const auto plan = pf::kernel<with_handles>{}.configure(pf::grid(1), pf::block(1));
  // NOLINTBEGIN(performance-no-int-to-ptr)
  const auto launch = [&](CUdeviceptr state, CUdeviceptr handle) {
    return plan.try_launch(reinterpret_cast<only_declared*>(state), reinterpret_cast<cudaGraphExec_t>(handle),
                           reinterpret_cast<cudaStream_t>(handle));
  };
  // NOLINTEND(performance-no-int-to-ptr)
  const auto on_host = reinterpret_cast<CUdeviceptr>(&plan);
  expect_ok(launch(on_host, on_host));
  expect_ok(launch(3, fake::memory_of(fake::large)));
  expect_refusal(launch(fake::memory_of(fake::large), 0), pf::errc::pointer, {"argument 1", "peer access"});
  expect_refusal(launch_with(on_host), pf::errc::pointer, {"pageable"});
}

TEST_CASE("a graph's launches are listed, those with a freed argument first") {
  cudaSetDevice(fake::large);
  const fake::stream captured{&fake::primary_context(fake::large), false, true};
  expect_ok(launch_with(fake::memory_of(fake::large), captured));
  const std::string freed = "[argument 1: freed since]";
  CHECK(std::string(pf::diagnose(cudaErrorIllegalAddress).message()).find(freed) == std::string::npos);

  const auto plan = pf::kernel<quick>{}.configure(pf::grid(5), pf::block(1));
  for (int i = 0; i < 40; ++i) plan.add_node(fake::graph(), {}, nullptr, i);
  fake::reallocate(fake::large);
  expect_refusal(pf::diagnose(cudaErrorIllegalAddress), pf::errc::kernel_fault,
                 {"captured in graphs", freed + ", 0), on device 1\n  quick at checked_test.cpp",
                  "(nullptr, 39)", "and 8 earlier"});
}

TEST_CASE("markers take under 5% of a stalled queue") {
  cudaSetDevice(fake::large);
  const fake::stream stuck{&fake::primary_context(fake::large), true};
  for (int i = 0; i < 973; ++i) REQUIRE(launch_with(0, stuck).ok());
  CHECK((stuck.markers > 0 && 973 + stuck.markers <= 1021));
  fake::resume();
}

TEST_CASE("a running launch keeps its journal slot while any number of others complete") {
  cudaSetDevice(fake::large);
  expect_refusal(pf::diagnose(cudaErrorIllegalAddress), pf::errc::kernel_fault,
                 {"No checked launch was running"});

  const fake::stream stuck{&fake::primary_context(fake::large)};
  compiled_endless.never_ends = true;
  pf::kernel<endless>{}.configure(pf::grid(3), pf::block(4), stuck)(short{-2}, 4000000000U, 0.25, float4{},
                                                                    nullptr);
  for (int i = 0; i < 1000; ++i) REQUIRE(launch_with(0, stuck).ok());

  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([] {
      cudaSetDevice(fake::large);
      for (int i = 0; i < 5000; ++i) static_cast<void>(launch_with(0));
    });
  }
  for (std::thread& thread : threads) thread.join();
  expect_refusal(pf::diagnose(CUDA_ERROR_ILLEGAL_ADDRESS), pf::errc::kernel_fault,
                 {"This launch was running:\n  endless at checked_test.cpp",
                  "(-2, 4000000000, 0.25, {16 B}, nullptr), on device 1"});

  // Launch one more than the journal can hold.
  for (unsigned i = 1000; i < pf::detail::journal_slots; ++i) REQUIRE(launch_with(0, stuck).ok());
  expect_refusal(pf::diagnose(cudaErrorAssert), pf::errc::kernel_fault, {"endless at", "were not followed"});
}

TEST_CASE("diagnose distinguishes a fault from an error of the call itself") {
  expect_ok(pf::diagnose(cudaSuccess));
  for (const int sticky : {214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}) {
    expect_refusal(pf::diagnose(static_cast<cudaError_t>(sticky)), pf::errc::kernel_fault,
                   {"is not the cause", "context is lost"});
  }
  expect_refusal(pf::diagnose(cudaErrorInvalidValue), pf::errc::cuda, {"context is intact"});
  expect_refusal(pf::diagnose(CUDA_ERROR_NO_DEVICE), pf::errc::no_device, {"CUDA_VISIBLE_DEVICES"});
  CHECK(pf::diagnose(CUDA_ERROR_OUT_OF_MEMORY).cuda_error() == cudaErrorMemoryAllocation);
}

}  // namespace
