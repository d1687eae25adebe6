preflight_optimise_only_for_gpu()

foreach(name attributes configure contexts differential endurance graph modern pointers shapes spans streams)
  preflight_add_gpu_test(${name} ${name}_test.cu)
endforeach()
target_compile_options(test_gpu_shapes PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda>)
preflight_add_gpu_test(spans_debug spans_test.cu)
target_compile_options(test_gpu_spans_debug PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-G>)
set_tests_properties(gpu.attributes gpu.modern PROPERTIES ENVIRONMENT TEST_NEEDS_SM_90=1)
# It counts the blocks that run at once.
set_tests_properties(gpu.attributes PROPERTIES RUN_SERIAL ON)
preflight_add_gpu_test(large_static large_static_test.cu)
set_target_properties(test_gpu_large_static PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(test_gpu_large_static PRIVATE
  $<IF:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>,-arch=sm_90a,--cuda-gpu-arch=sm_90a>)
set_tests_properties(gpu.large_static PROPERTIES ENVIRONMENT TEST_NEEDS_SM_90=exactly)
set_tests_properties(gpu.pointers PROPERTIES ENVIRONMENT PREFLIGHT_CHECK=1)
# Sharing the GPU with other processes would make it several times as long.
set_tests_properties(gpu.endurance PROPERTIES RUN_SERIAL ON)

foreach(name library nvrtc)
  preflight_add_gpu_test(${name} ${name}_test.cpp)
  target_link_libraries(test_gpu_${name} PRIVATE image_files)
  target_compile_options(test_gpu_${name} PRIVATE -O0)  # optimising takes longer than it saves
endforeach()
target_link_libraries(test_gpu_nvrtc PRIVATE nvrtc_alone)

# add_gpu_run(<name> <program> <environment> [<argument>...]): one more run of a test program.
function(add_gpu_run name program environment)
  add_test(NAME gpu.${name} COMMAND ${program} ${ARGN})
  set_tests_properties(gpu.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
  if(name MATCHES fault)
    preflight_tests_that_fault(gpu.${name})
  endif()
endfunction()

# Checked mode must refuse nothing that is right.
foreach(name contexts graph shapes streams)
  add_gpu_run(checked.${name} test_gpu_${name} PREFLIGHT_CHECK=1)
endforeach()
set_tests_properties(gpu.streams gpu.checked.streams PROPERTIES RUN_SERIAL ON)
add_gpu_run(checked.attributes test_gpu_attributes "PREFLIGHT_CHECK=1;TEST_NEEDS_SM_90=1" "-tc=*handle*")
add_gpu_run(checked.modern test_gpu_modern "PREFLIGHT_CHECK=1;TEST_NEEDS_SM_90=1")

preflight_add_program(test_gpu_fault fault_test.cu)
target_link_libraries(test_gpu_fault PRIVATE test_gpu_main)
set(kinds illegal misaligned assert trap)
foreach(kind IN LISTS kinds)
  list(FIND kinds ${kind} number)
  foreach(position 0 1500 2999)
    foreach(streams 1 3)
      add_gpu_run(fault.${kind}.at_${position}.streams_${streams} test_gpu_fault
        "PREFLIGHT_CHECK=1;FAULT_KIND=${number};FAULT_POSITION=${position};FAULT_STREAMS=${streams}" -tc=named)
    endforeach()
  endforeach()
  add_gpu_run(fault.${kind}.outside test_gpu_fault "PREFLIGHT_CHECK=1;FAULT_SOURCE=${number}" -tc=outside)
endforeach()
add_gpu_run(fault.in_graph test_gpu_fault "PREFLIGHT_CHECK=1;FAULT_SOURCE=graph" -tc=outside)
add_gpu_run(fault.several_running test_gpu_fault PREFLIGHT_CHECK=1 "-tc=every running*")
add_gpu_run(fault.span_index test_gpu_fault PREFLIGHT_CHECK=1 "-tc=a span index*")
add_gpu_run(fault.freed_after_capture test_gpu_fault PREFLIGHT_CHECK=1 "-tc=a buffer freed*")
foreach(way exit reset thread)
  add_gpu_run(fault.own_macro.${way} test_gpu_fault "PREFLIGHT_CHECK=1;FAULT_EXIT=${way}" "-tc=the program's own*")
  set_tests_properties(gpu.fault.own_macro.${way} PROPERTIES
    PASS_REGULAR_EXPRESSION "preflight: at exit: [^\n]*running[^\n]*:\n  guilty at fault_test.cu")
endforeach()
add_gpu_run(fault.plain_wait test_gpu_fault PREFLIGHT_CHECK=1 "-tc=a wait that*")
add_gpu_run(fault.unchecked test_gpu_fault PREFLIGHT_CHECK=0 -tc=unchecked)

add_subdirectory(programs)
