# Apart from launch_cost, whose checked mode is timed without the dry run.
preflight_add_program(tuning_cost tuning_cost.cu)
target_link_libraries(tuning_cost PRIVATE matvec_bench_support preflight::tune)

add_custom_target(run_tuning_benchmarks
  COMMAND "${CMAKE_COMMAND}" -E env PREFLIGHT_CHECK=0 $<TARGET_FILE:tuning_cost>
  DEPENDS tuning_cost USES_TERMINAL VERBATIM)
