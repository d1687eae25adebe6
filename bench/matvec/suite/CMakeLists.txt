preflight_add_program(matvec_suite chart.cpp dense_cases.cu main.cpp stencil_cases.cu stencil_peers.cu)
target_link_libraries(matvec_suite PRIVATE matvec_bench_support CUDA::cusparse)

add_custom_target(run_matvec_suite
  COMMAND matvec_suite "--chart=${PROJECT_SOURCE_DIR}/docs/matvec.svg" USES_TERMINAL VERBATIM)
