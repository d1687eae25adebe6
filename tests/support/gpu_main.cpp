#define DOCTEST_CONFIG_IMPLEMENT
#include <cuda_runtime_api.h>
#include <doctest/doctest.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

int main(int argc, char** argv) {
  constexpr int skipped = 77;  // CTest's SKIP_RETURN_CODE
  int devices = 0;
  const cudaError_t found = cudaGetDeviceCount(&devices);
  if (found != cudaSuccess || devices == 0) {
    std::printf("skipped: no GPU (%s)\n", cudaGetErrorString(found));
    return skipped;
  }
  int major = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  const char* const needs = std::getenv("TEST_NEEDS_SM_90");
  if (needs && (major < 9 || (major > 9 && std::strcmp(needs, "exactly") == 0))) {
    std::printf("skipped: this GPU is no sm_90\n");
    return skipped;
  }
  return doctest::Context(argc, argv).run();
}
