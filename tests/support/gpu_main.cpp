// The main of each test program that needs a GPU.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <support/run_tests.hpp>

namespace {

constexpr int skipped = 77;  // CTest's SKIP_RETURN_CODE

// A driver that is too old, or broken, is there: its errors must not pass for a machine with no GPU.
bool means_no_gpu(cudaError_t error) {
  int driver_version = 0;
  cudaDriverGetVersion(&driver_version);
  return error == cudaErrorNoDevice || error == cudaErrorStubLibrary ||
         (error == cudaErrorInsufficientDriver && driver_version == 0);
}

bool is_gpu_required() {
  const char* const value = std::getenv("PREFLIGHT_REQUIRE_GPU");
  return value && *value && std::strcmp(value, "0") != 0;
}

}  // namespace

int main(int argc, char** argv) {
  int devices = 0;
  int major = 0;
  cudaError_t error = cudaGetDeviceCount(&devices);
  if (error == cudaSuccess) error = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (error != cudaSuccess) {
    const bool skips = means_no_gpu(error) && !is_gpu_required();
    std::printf("%s GPU (%s)\n", skips ? "skipped: no" : "failed: no working", cudaGetErrorString(error));
    return skips ? skipped : 1;
  }
  const char* const needs = std::getenv("TEST_NEEDS_SM_90");
  if (needs && (major < 9 || (major > 9 && std::strcmp(needs, "exactly") == 0))) {
    std::printf("skipped: this GPU is no sm_90\n");
    return skipped;
  }
  return run_tests(argc, argv);
}
