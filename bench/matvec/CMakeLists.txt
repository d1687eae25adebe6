add_library(matvec_bench_support STATIC
  support/cublas.cpp support/gpu.cu support/harness.cpp support/reference.cu)
set_target_properties(matvec_bench_support PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(matvec_bench_support PUBLIC "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(matvec_bench_support
  PUBLIC preflight::benchmark CUDA::cublas PRIVATE preflight_warnings)

add_subdirectory(sweep)
add_subdirectory(suite)
