add_library(matvec_bench_support STATIC
  support/cublas.cpp support/gpu.cu support/harness.cpp support/reference.cu)
target_include_directories(matvec_bench_support PUBLIC "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(matvec_bench_support
  PUBLIC preflight::benchmark CUDA::cublas PRIVATE preflight_warnings)

add_subdirectory(sweep)
add_subdirectory(suite)
