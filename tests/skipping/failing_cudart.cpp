// A GPU test program whose cudart reports the error CUDA_ERROR, under the driver DRIVER_VERSION.
#include <cuda_runtime_api.h>
#include <doctest/doctest.h>

#include <cstdlib>
#include <string>

namespace {

int number_in(const char* variable) {
  const char* const value = std::getenv(variable);
  return value ? std::stoi(value) : 0;
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return static_cast<cudaError_t>(number_in("CUDA_ERROR"));
}

cudaError_t cudaDriverGetVersion(
    int* version) {  // NOLINT(readability-inconsistent-declaration-parameter-name)
  *version = number_in("DRIVER_VERSION");
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attr*/, int /*device*/) {
  *value = 8;
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "as asked"; }

TEST_CASE("runs only on a working GPU") { CHECK(number_in("CUDA_ERROR") == 0); }
TEST_CASE("alone" * doctest::skip()) { CHECK(number_in("CUDA_ERROR") == 0); }
