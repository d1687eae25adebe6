# The tests' own host code is not worth optimising. The engine is, and has a target of its own.
preflight_leave_unoptimised()

# add_dry_run_test(<name> <source>...)
function(add_dry_run_test name)
  preflight_add_test(dry_run_${name} ${ARGN})
  target_link_libraries(test_dry_run_${name} PRIVATE preflight::dry_run)
endfunction()

add_dry_run_test(ptx instructions/chains_test.cpp ptx/cases_test.cpp ptx/checked_test.cpp ptx/fuzz_test.cpp
  ptx/guards_test.cpp ptx/limits_test.cpp ptx/operands_test.cpp ptx/thread_cases_test.cpp)
compile_as_one_file(test_dry_run_ptx)
use_fake_cuda(test_dry_run_ptx)
target_link_libraries(test_dry_run_ptx PRIVATE image_files)
set_tests_properties(dry_run_ptx PROPERTIES ENVIRONMENT PREFLIGHT_CHECK=1)

# The cases that are CUDA source run on their PTX, optimised and not.
file(GLOB cases CONFIGURE_DEPENDS cases/*.cu thread_cases/*.cu)
foreach(source IN LISTS cases)
  get_filename_component(case "${source}" NAME)
  foreach(flag -lineinfo -G)
    add_custom_command(OUTPUT ${case}${flag}.ptx DEPENDS "${source}" VERBATIM
      COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -ptx -arch=compute_90 -std=c++17 ${flag} "${source}" -o ${case}${flag}.ptx)
    target_sources(test_dry_run_ptx PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${case}${flag}.ptx")
  endforeach()
endforeach()
target_include_directories(test_dry_run_ptx PRIVATE "${PROJECT_SOURCE_DIR}/tools")
target_compile_definitions(test_dry_run_ptx PRIVATE "CASE_SOURCES=\"${CMAKE_CURRENT_SOURCE_DIR}\""
  "CASE_BUILDS=\"${CMAKE_CURRENT_BINARY_DIR}\"")

add_dry_run_test(races generated_races/oracle_test.cpp)
use_fake_cuda(test_dry_run_races)
target_link_libraries(test_dry_run_races PRIVATE nvrtc_alone)
target_compile_options(test_dry_run_races PRIVATE -O1)

# The linker keeps the first copy of an inline function, and the engine's is the optimised one.
foreach(name ptx races)
  target_link_options(test_dry_run_${name} PRIVATE
    $<$<TARGET_EXISTS:preflight_dry_run_engine>:$<TARGET_OBJECTS:preflight_dry_run_engine>>)
endforeach()

# It is not given CUDA's headers, which shows that the analysis needs none.
add_executable(preflight-print "${PROJECT_SOURCE_DIR}/tools/print/main.cpp")
target_include_directories(preflight-print PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/tools")
target_link_libraries(preflight-print PRIVATE preflight_warnings)
set_target_properties(preflight-print PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_test(NAME print COMMAND "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:preflight-print>
  -P "${CMAKE_CURRENT_SOURCE_DIR}/print/print_test.cmake")
set_tests_properties(print PROPERTIES LABELS project)

add_executable(one_fake_launch_dry $<TARGET_OBJECTS:one_fake_launch>)
target_link_libraries(one_fake_launch_dry PRIVATE preflight::dry_run)
use_fake_cuda(one_fake_launch_dry)
add_dependencies(one_fake_launch_dry one_fake_launch)
add_dependencies(cpu_tests one_fake_launch_dry)
expect_output(environment.no_ptx one_fake_launch_dry "PREFLIGHT_CHECK=1;LAUNCH_AGAIN=1"
  "^preflight: lone at one_launch.cpp[^\n]*not checked[^\n]*\nlaunched\n$")

# These are checked on the profile of an H100, whatever GPU is here. Clang's -O0 would be device code's too.
set(own_architectures "${CMAKE_CUDA_ARCHITECTURES}")
set(CMAKE_CUDA_ARCHITECTURES 90)
add_compile_options($<$<COMPILE_LANG_AND_ID:CUDA,Clang>:-O1> $<$<COMPILE_LANG_AND_ID:CUDA,Clang>:--cuda-include-ptx=all>)
set_source_files_properties(mistakes_test.cu PROPERTIES COMPILE_OPTIONS -UNDEBUG)

preflight_add_program(write_kernels generated/write_kernels.cpp)
target_include_directories(write_kernels PRIVATE ..)
add_custom_command(OUTPUT kernels.cu COMMAND write_kernels kernels.cu 1 120 DEPENDS write_kernels VERBATIM)
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/kernels.cu" PROPERTIES COMPILE_OPTIONS -w)

set(on_profile lowered_test.cu shapes_test.cu unwritten_test.cu generated/quick_test.cu)
join_cuda_sources(on_profile kernels)
list(APPEND on_profile mistakes_test.cu "${CMAKE_CURRENT_BINARY_DIR}/kernels.cu")
add_dry_run_test(kernels ${on_profile})
if(CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
  add_dry_run_test(kernels_debug ${on_profile})
  target_compile_options(test_dry_run_kernels_debug PRIVATE -G)
  target_compile_definitions(test_dry_run_kernels_debug PRIVATE HAS_SOURCE_LINES)
  add_dependencies(test_dry_run_kernels_debug test_dry_run_kernels)  # so that one of them writes kernels.cu
  add_subdirectory(finding)
endif()

set(CMAKE_CUDA_ARCHITECTURES "${own_architectures}")
foreach(source generated/gpu_test.cu gpu/accesses_test.cu gpu/cub_test.cu gpu/memory_test.cu instructions/gpu_test.cpp)
  string(REGEX REPLACE "^gpu/|(/gpu)?_test.*" "" name ${source})
  preflight_add_gpu_test(dry_run_${name} ${source})
  target_link_libraries(test_gpu_dry_run_${name} PRIVATE preflight::dry_run image_files nvrtc_alone)
endforeach()
target_compile_definitions(test_gpu_dry_run_generated PRIVATE "TESTS_DIR=\"${PROJECT_SOURCE_DIR}/tests\"")
set_tests_properties(gpu.dry_run_generated gpu.dry_run_instructions PROPERTIES COST 60)
set_tests_properties(gpu.dry_run_accesses gpu.dry_run_memory PROPERTIES ENVIRONMENT "PREFLIGHT_CHECK=1;TEST_NEEDS_SM_90=1")

# The dry run and its guards must refuse nothing that is right.
foreach(name contexts graph shapes spans spans_debug nvrtc library matvec_dense matvec_stencil)
  preflight_run_with_dry_run(test_gpu_${name})
endforeach()
preflight_run_with_dry_run(test_gpu_modern TEST_NEEDS_SM_90=1)
