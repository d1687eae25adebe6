preflight_leave_unoptimised()

preflight_add_gpu_test(guards gpu_test.cu)
target_link_libraries(test_gpu_guards PRIVATE preflight::dry_run)
target_compile_options(test_gpu_guards PRIVATE $<IF:$<CUDA_COMPILER_ID:NVIDIA>,-lineinfo,-gline-tables-only>
  $<$<CUDA_COMPILER_ID:Clang>:--cuda-include-ptx=all>)
preflight_add_gpu_test(guards_generated generated_test.cu)
target_link_libraries(test_gpu_guards_generated PRIVATE preflight::dry_run nvrtc_alone)
target_compile_definitions(test_gpu_guards_generated PRIVATE "TESTS_DIR=\"${PROJECT_SOURCE_DIR}/tests\"")
set_tests_properties(gpu.guards gpu.guards_generated PROPERTIES ENVIRONMENT "PREFLIGHT_CHECK=1;TEST_NEEDS_SM_90=1")
add_gpu_run(guards.exit test_gpu_guards PREFLIGHT_CHECK=1 --no-skip "-tc=alone: the exit*")
set_tests_properties(gpu.guards.exit PROPERTIES
  PASS_REGULAR_EXPRESSION "preflight: at exit: by_data::through_holder at gpu_test.cu[^\n]*null pointer")
preflight_run_all_guarded(guards test_gpu_guards TEST_NEEDS_SM_90=1)
preflight_run_all_guarded(accesses test_gpu_dry_run_accesses TEST_NEEDS_SM_90=1)

# With no GPU, ptxas judges the copies of these kernels, and of the dry run's cases.
preflight_add_program(assemble_copies assemble_copies.cpp)
target_link_libraries(assemble_copies PRIVATE preflight::dry_run nvrtc_alone)
use_fake_cuda(assemble_copies)
set(ptx_files "${PROJECT_SOURCE_DIR}/tests/dry_run/cases/instructions.ptx")
foreach(source tests/run/gpu/guarded.cu bench/guard/kernels.cuh)
  get_filename_component(name ${source} NAME_WE)
  add_custom_command(OUTPUT ${name}.ptx DEPENDS "${PROJECT_SOURCE_DIR}/${source}" kernels.cuh VERBATIM
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -ptx -arch=compute_90a -std=c++17 -x cu -w "${PROJECT_SOURCE_DIR}/${source}" -o ${name}.ptx)
  target_sources(assemble_copies PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx")
  list(APPEND ptx_files ${name}.ptx)
endforeach()
list(APPEND ptx_files ../dry_run/data.cu-G.ptx ../dry_run/bounds.cu-lineinfo.ptx ../dry_run/groups.cu-lineinfo.ptx)
foreach(scope all_sites without_analysis)
  add_test(NAME guard.ptxas.${scope} COMMAND assemble_copies "'${CUDAToolkit_BIN_DIR}/ptxas' -arch=sm_90a" ${ptx_files})
  set_tests_properties(guard.ptxas.${scope} PROPERTIES LABELS project ENVIRONMENT "PREFLIGHT_CHECK=1;PREFLIGHT_DETAIL_GUARD=${scope}")
endforeach()
