# When a GPU test may skip. This folder is added last, so that it sees every test, and CTest reads it last.

function(list_gpu_tests directory result)
  get_property(tests DIRECTORY "${directory}" PROPERTY TESTS)
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  list(FILTER tests INCLUDE REGEX "^gpu\\.")
  foreach(child IN LISTS children)
    list_gpu_tests("${child}" below)
    list(APPEND tests ${below})
  endforeach()
  set(${result} ${tests} PARENT_SCOPE)
endfunction()
list_gpu_tests("${PROJECT_SOURCE_DIR}" gpu_tests)

# A GPU test program with no case. The generator expression keeps a multi-config generator from adding a folder.
add_executable(gpu_probe $<TARGET_OBJECTS:test_gpu_main>)
target_link_libraries(gpu_probe PRIVATE run_tests preflight::preflight)
set_target_properties(gpu_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${CMAKE_CURRENT_BINARY_DIR}>")
configure_file(gpu_tests.cmake.in gpu_tests.cmake @ONLY)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/gpu_tests.cmake")

add_executable(on_failing_cudart failing_cudart.cpp)
target_link_libraries(on_failing_cudart PRIVATE test_gpu_main CUDA::toolkit preflight_warnings)
add_test(NAME skipping COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:on_failing_cudart>"
  "-DBUILD_DIR=${PROJECT_BINARY_DIR}" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/work" -DCONFIG=$<CONFIG>
  -P "${CMAKE_CURRENT_SOURCE_DIR}/skipping_test.cmake")
set_tests_properties(skipping PROPERTIES LABELS project)
