preflight_optimise_kernels_only_for_gpu()

# A library, so that peers.py can load it too.
add_library(matvec_suite_cases SHARED
  chart.cpp dense_cases.cu peer_cases.cpp stencil_cases.cu stencil_peers.cu suite.cpp)
target_link_libraries(matvec_suite_cases PRIVATE matvec_bench_support CUDA::cusparse preflight_warnings)
preflight_verify(matvec_suite_cases)

add_executable(matvec_suite main.cpp)
target_include_directories(matvec_suite PRIVATE "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(matvec_suite PRIVATE matvec_suite_cases CUDA::toolkit preflight_warnings)

set(chart "--chart=${PROJECT_SOURCE_DIR}/docs/matvec.svg")
add_custom_target(run_matvec_suite COMMAND matvec_suite "${chart}" USES_TERMINAL VERBATIM)
add_custom_target(run_matvec_suite_with_peers
  COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/peers.py" $<TARGET_FILE:matvec_suite_cases> "${chart}"
  DEPENDS matvec_suite_cases USES_TERMINAL VERBATIM)
