preflight_leave_unoptimised()

preflight_add_program(assemble_copies assemble_copies.cpp)
target_link_libraries(assemble_copies PRIVATE preflight::dry_run nvrtc_alone)
use_fake_cuda(assemble_copies)

preflight_add_gpu_test(guards gpu_test.cu)
target_link_libraries(test_gpu_guards PRIVATE preflight::dry_run)
target_compile_options(test_gpu_guards PRIVATE $<IF:$<CUDA_COMPILER_ID:NVIDIA>,-lineinfo,-gline-tables-only>)
preflight_add_gpu_test(guards_generated generated_test.cu)
target_link_libraries(test_gpu_guards_generated PRIVATE preflight::dry_run nvrtc_alone)
target_compile_definitions(test_gpu_guards_generated PRIVATE "TESTS_DIR=\"${PROJECT_SOURCE_DIR}/tests\"")
set_tests_properties(gpu.guards gpu.guards_generated PROPERTIES ENVIRONMENT "PREFLIGHT_CHECK=1;TEST_NEEDS_SM_90=1")
