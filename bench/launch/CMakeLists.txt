preflight_add_program(launch_cost launch_cost.cu)
target_link_libraries(launch_cost PRIVATE benchmark::benchmark)

preflight_add_program(launch_calls launch_calls.cu counted_calls.cpp)
target_link_libraries(launch_calls PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(launch_calls PROPERTIES ENABLE_EXPORTS ON)

preflight_add_program(block_choice block_choice.cu)
target_link_libraries(block_choice PRIVATE preflight::dry_run)

foreach(program launch_cost launch_calls)
  target_include_directories(${program} PRIVATE ..)
endforeach()

add_custom_target(run_launch_benchmarks
  COMMAND "${CMAKE_COMMAND}" -E env PREFLIGHT_CHECK=0 $<TARGET_FILE:launch_cost>
  COMMAND "${CMAKE_COMMAND}" -E echo "With PREFLIGHT_CHECK=1:"
  COMMAND "${CMAKE_COMMAND}" -E env PREFLIGHT_CHECK=1 $<TARGET_FILE:launch_cost> --benchmark_filter=plan
  COMMAND launch_calls
  COMMAND block_choice
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/compile_time.sh" "${CUDAToolkit_NVCC_EXECUTABLE}"
  DEPENDS block_choice launch_cost launch_calls
  USES_TERMINAL VERBATIM)
