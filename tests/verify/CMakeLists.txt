include(fixtures/compile.cmake)
preflight_add_test(verify gate_test.cpp parser_test.cpp rules_test.cpp)
target_link_libraries(test_verify PRIVATE preflight_gate nlohmann_json::nlohmann_json)
compile_as_one_file(test_verify)
add_dependencies(test_verify verify_fixtures)
target_compile_definitions(test_verify PRIVATE
  "FIXTURE_OBJECTS=\"${fixture_dir}\"" "FIXTURE_SOURCES=\"${CMAKE_CURRENT_SOURCE_DIR}/fixtures\"")
target_compile_options(test_verify PRIVATE -O0)  # optimising takes longer than it saves

# CI builds the gate three times. The test compiled_on_demand still compiles each of its files alone.
if("$ENV{PREFLIGHT_GPU_TESTS_CANNOT_RUN}")
  set_target_properties(preflight_gate PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(preflight_gate PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_compile_options(preflight_gate PRIVATE -O1)
  target_link_options(test_verify PRIVATE $<TARGET_OBJECTS:preflight_gate>)  # first, so that its inline functions win
endif()

add_subdirectory(project)

# The gate reads only nvcc's output.
if(CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
  add_library(verify_separable_kernels OBJECT gpu/kernels.cu)
  target_link_libraries(verify_separable_kernels PRIVATE preflight_warnings)
  target_include_directories(verify_separable_kernels PRIVATE ..)
  target_compile_definitions(verify_separable_kernels PRIVATE KERNEL_NAMESPACE=separable)
  set_target_properties(verify_separable_kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

  preflight_add_gpu_test(verify_report gpu/report_test.cpp gpu/kernels.cu)
  target_link_libraries(test_gpu_verify_report PRIVATE verify_separable_kernels preflight_gate)
  set_target_properties(test_gpu_verify_report PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS ON)
  preflight_verify(test_gpu_verify_report)
  # The test reads its own program's objects, which this file lists.
  get_target_property(files test_gpu_verify_report PREFLIGHT_GATE_FILES)
  set_source_files_properties(gpu/report_test.cpp PROPERTIES
    COMPILE_DEFINITIONS "GATE_ARGUMENTS=\"${files}.args\"" COMPILE_OPTIONS -O0)
endif()
