add_library(run_tests STATIC support/run_tests.cpp)
target_link_libraries(run_tests PUBLIC doctest::doctest PRIVATE preflight_warnings)
target_include_directories(run_tests PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(run_tests PRIVATE -O0)
target_compile_definitions(run_tests PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
foreach(main main gpu_main)
  add_library(test_${main} STATIC support/${main}.cpp)
  target_link_libraries(test_${main} PUBLIC run_tests PRIVATE CUDA::toolkit preflight_warnings)
endforeach()

# Builds just the programs of the tests labelled cpu.
add_custom_target(cpu_tests)

# preflight_add_test(<name> <source>...): a doctest program that needs no GPU.
function(preflight_add_test name)
  preflight_add_program(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_main)
  add_dependencies(cpu_tests test_${name})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS cpu)
endfunction()

# Each of a program's files would compile the same headers again, which is most of its time.
function(compile_as_one_file target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
endfunction()

# join_cuda_sources(<list> <name>): replaces the list by one file that includes them all. CMake 3.25 has no unity build
# for CUDA.
function(join_cuda_sources list name)
  list(TRANSFORM ${list} REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"\n")
  string(CONCAT text ${${list}})
  file(CONFIGURE OUTPUT all_of_${name}.cu CONTENT "${text}")
  set(${list} "${CMAKE_CURRENT_BINARY_DIR}/all_of_${name}.cu" PARENT_SCOPE)
endfunction()

# preflight_add_gpu_test(<name> <source>...): a doctest program that shows as skipped without a GPU.
function(preflight_add_gpu_test name)
  set(sources ${ARGN})
  if("$ENV{PREFLIGHT_GPU_TESTS_CANNOT_RUN}" AND name MATCHES "^(tune|matvec_dense|matvec_sm.*)$")
    join_cuda_sources(sources ${name})
  endif()
  preflight_add_program(test_gpu_${name} ${sources})
  target_link_libraries(test_gpu_${name} PRIVATE test_gpu_main)
  add_test(NAME gpu.${name} COMMAND test_gpu_${name})
  set_tests_properties(gpu.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
  # CI cannot run these. The gate reads the code of the first exception, and only the second has the paths for sm_80.
  if("$ENV{PREFLIGHT_GPU_TESTS_CANNOT_RUN}" AND NOT name MATCHES "verify_report|matvec_sm80")
    target_link_libraries(test_gpu_${name} PRIVATE device_syntax_only)
  endif()
endfunction()

# When several processes fault on one GPU, the driver now and then leaves one of them waiting for ever.
function(preflight_tests_that_fault)
  set_tests_properties(${ARGN} PROPERTIES RUN_SERIAL ON TIMEOUT 300)
endfunction()

# preflight_run_with_dry_run(<program> [<variable>=<value>...]): links the program's objects again with the dry run,
# and runs that in checked mode: as users do, and with every access guarded.
function(preflight_run_with_dry_run program)
  add_executable(${program}_dry $<TARGET_OBJECTS:${program}>)
  get_target_property(libraries ${program} LINK_LIBRARIES)
  target_link_libraries(${program}_dry PRIVATE ${libraries} preflight::dry_run)
  add_dependencies(${program}_dry ${program})
  set_target_properties(${program}_dry PROPERTIES LINKER_LANGUAGE CXX)
  string(REPLACE test_gpu_ "" name ${program})
  add_test(NAME gpu.with_dry_run.${name} COMMAND ${program}_dry)
  set_tests_properties(gpu.with_dry_run.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77
    ENVIRONMENT "PREFLIGHT_CHECK=1;${ARGN}")
  preflight_run_all_guarded(${name} ${program}_dry ${ARGN})
endfunction()

# preflight_run_all_guarded(<name> <program> [<variable>=<value>...]): guards what the dry run has proved too, and then
# does without the dry run's arrays.
function(preflight_run_all_guarded name program)
  foreach(scope all_sites without_analysis)
    # Each of the stencil's thousand shapes would compile a copy of its own.
    set(fewer "$<$<STREQUAL:${scope}.${name},all_sites.matvec_stencil>:-tce=*every*>")
    add_test(NAME gpu.guarded.${scope}.${name} COMMAND ${program} ${fewer} COMMAND_EXPAND_LISTS)
    set_tests_properties(gpu.guarded.${scope}.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77
      ENVIRONMENT "PREFLIGHT_CHECK=1;PREFLIGHT_DETAIL_GUARD=${scope};${ARGN}")
  endforeach()
endfunction()

include(support/code_blocks.cmake)
include(support/images.cmake)

# For nvcc this is the host code's level alone, where more takes longer than it saves.
if(CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
  string(REPLACE -O3 -O1 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
endif()

add_subdirectory(check)
add_subdirectory(compile_fail)
add_subdirectory(docs)
add_subdirectory(gpu)
add_subdirectory(headers)
add_subdirectory(matvec)
add_subdirectory(package)
add_subdirectory(runtime)
add_subdirectory(dry_run)   # after runtime, whose fake driver it uses, and after the GPU tests that it runs again
add_subdirectory(guard)     # likewise
add_subdirectory(run)       # likewise
add_subdirectory(tune)      # likewise
add_subdirectory(verify)
