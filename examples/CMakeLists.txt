preflight_optimise_only_for_gpu()

# run_example(<test name> <program> [<argument>...])
function(run_example name)
  add_test(NAME gpu.example.${name} COMMAND ${ARGN})
  set_tests_properties(gpu.example.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endfunction()

foreach(source
    conjugate_gradient.cu fallback.cu first_launch.cu huge_local_array.cu late_fault.cu missing_shared_size.cu
    prepared_launch.cu short_buffer.cu source_module.cpp static_shared_blocks.cu tune_matvec.cu tune_product.cu)
  get_filename_component(name ${source} NAME_WE)
  preflight_add_program(${name} ${source})
  run_example(${name} ${name})
endforeach()
target_link_libraries(source_module PRIVATE nvrtc_alone)
target_link_libraries(tune_matvec PRIVATE preflight::tune preflight::benchmark)
target_link_libraries(tune_product PRIVATE preflight::tune)

foreach(name conjugate_gradient fallback first_launch missing_shared_size prepared_launch source_module
    static_shared_blocks)
  preflight_run_with_dry_run(${name})
endforeach()

foreach(name missing_barrier test_without_gpu)
  preflight_add_program(${name} ${name}.cu)
  set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES 90)
  add_test(NAME example.${name} COMMAND "${CMAKE_COMMAND}" -E env CUDA_VISIBLE_DEVICES= $<TARGET_FILE:${name}>)
endforeach()
target_compile_options(missing_barrier PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-lineinfo>)

foreach(name missing_barrier short_buffer test_without_gpu)
  target_link_libraries(${name} PRIVATE preflight::dry_run)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,Clang>:--cuda-include-ptx=all>)
endforeach()

# Each mistake must say what its example says that it does.
preflight_add_compile_error(example.missing_shared_size missing_shared_size.cu MISTAKE "the launch gives no size")
preflight_add_compile_error(example.bare_size prepared_launch.cu MISTAKE "a bare number or dim3 is no option")
preflight_add_compile_error(example.array_object prepared_launch.cu SECOND_MISTAKE "does not convert implicitly")
preflight_add_compile_error(example.static_shared static_shared_blocks.cu MISTAKE "limited to 49152 B")

add_executable(huge_local_array_mistake huge_local_array.cu)
target_link_libraries(huge_local_array_mistake PRIVATE preflight::preflight preflight_warnings)
target_compile_definitions(huge_local_array_mistake PRIVATE MISTAKE)
run_example(huge_local_array_mistake huge_local_array_mistake)
set_tests_properties(gpu.example.huge_local_array_mistake PROPERTIES
  PASS_REGULAR_EXPRESSION "1228800 B of local memory per thread is over the limit of 524288 B")

run_example(one_short short_buffer short)
set_tests_properties(gpu.example.short_buffer gpu.example.one_short PROPERTIES ENVIRONMENT PREFLIGHT_CHECK=1)
set_tests_properties(gpu.example.one_short PROPERTIES
  PASS_REGULAR_EXPRESSION "block .999, 0, 0. would write bytes 3996 to 3999 of argument 2, which has 3996 B")

run_example(junk_argument late_fault argument)
run_example(junk_stored late_fault stored)
preflight_tests_that_fault(gpu.example.junk_stored)
set_tests_properties(gpu.example.junk_argument PROPERTIES ENVIRONMENT PREFLIGHT_CHECK=1
  PASS_REGULAR_EXPRESSION "argument 1 .0xdead0000. is freed or junk")
set_tests_properties(gpu.example.junk_stored PROPERTIES ENVIRONMENT PREFLIGHT_CHECK=1
  PASS_REGULAR_EXPRESSION "This launch was running, or ran last:\n  add_step at late_fault.cu:24: .*, 2\\)")

# The script shows as skipped without PyTorch.
find_program(PREFLIGHT_PYTHON NAMES python3 python)
if(PREFLIGHT_PYTHON)
  run_example(pytorch "${PREFLIGHT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/pytorch/run.py")
else()
  run_example(pytorch sh -c "echo skipped: no Python && exit 77")
endif()
set_tests_properties(gpu.example.pytorch PROPERTIES COST 60
  ENVIRONMENT "TORCH_EXTENSIONS_DIR=${CMAKE_CURRENT_BINARY_DIR}/pytorch")
