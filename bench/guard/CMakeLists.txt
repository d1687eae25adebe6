add_executable(guard_cost guard_cost.cu)
target_link_libraries(guard_cost PRIVATE preflight_warnings)

add_custom_target(run_guard_cost
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/guard_cost.sh" $<TARGET_FILE:guard_cost> $<TARGET_FILE:preflight-run>
    "${CUDAToolkit_BIN_DIR}/compute-sanitizer"
  DEPENDS guard_cost preflight-run
  USES_TERMINAL VERBATIM)
