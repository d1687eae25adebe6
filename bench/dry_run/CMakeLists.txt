preflight_add_program(dry_run_cost dry_run_cost.cu products.cu)
target_link_libraries(dry_run_cost PRIVATE benchmark::benchmark preflight::dry_run)
target_include_directories(dry_run_cost PRIVATE .. "${PROJECT_SOURCE_DIR}/tests")

add_custom_target(run_dry_run_benchmarks
  COMMAND "${CMAKE_COMMAND}" -E env PREFLIGHT_CHECK=1 $<TARGET_FILE:dry_run_cost>
  DEPENDS dry_run_cost USES_TERMINAL VERBATIM)
