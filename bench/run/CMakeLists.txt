add_executable(watched_cost watched_cost.cu)
target_link_libraries(watched_cost PRIVATE preflight_warnings)

add_custom_target(run_watching_cost
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/run_cost.sh" $<TARGET_FILE:watched_cost> $<TARGET_FILE:preflight-run>
    "${CUDAToolkit_BIN_DIR}/compute-sanitizer" memory
  DEPENDS watched_cost preflight-run
  USES_TERMINAL VERBATIM)

add_custom_target(run_training_cost
  COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/training_cost.py" $<TARGET_FILE:preflight-run>
  DEPENDS preflight-run
  USES_TERMINAL VERBATIM)
