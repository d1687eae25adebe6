# What the tests and benchmarks need.

set(DOCTEST_NO_INSTALL ON)
set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
preflight_detail_require(doctest doctest-dev https://github.com/doctest/doctest.git v2.4.12)
preflight_detail_require(benchmark libbenchmark-dev https://github.com/google/benchmark.git v1.9.1)
if(TARGET benchmark)  # built here, and the matrix-vector suite is a shared library
  set_target_properties(benchmark PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()
preflight_detail_require(nlohmann_json nlohmann-json3-dev https://github.com/nlohmann/json.git v3.12.0)

# In CMake 3.25, CUDA::nvrtc also links the driver, and the program then does not start without one.
add_library(nvrtc_alone INTERFACE)
target_link_libraries(nvrtc_alone INTERFACE "${CUDA_nvrtc_LIBRARY}")
