# The tests' own host code is not worth optimising.
preflight_leave_unoptimised()

preflight_add_test(tune calls_test.cpp file_test.cpp rules_test.cpp)
compile_as_one_file(test_tune)
use_fake_cuda(test_tune)
target_link_libraries(test_tune PRIVATE preflight::tune)
target_include_directories(test_tune PRIVATE "${PROJECT_SOURCE_DIR}/bench")
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set(counter "${PROJECT_SOURCE_DIR}/bench/launch/counted_calls.cpp")
  target_sources(test_tune PRIVATE "${counter}")
  set_source_files_properties("${counter}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_compile_definitions(test_tune PRIVATE COUNTS_CALLS)
endif()
target_compile_definitions(test_tune PRIVATE "STORED_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}/stored\"")

preflight_add_gpu_test(tune gpu/measure_test.cu gpu/results_test.cu gpu/safety_test.cu gpu/tuner_test.cu)
target_link_libraries(test_gpu_tune PRIVATE preflight::tune preflight::benchmark nvrtc_alone)
target_compile_options(test_gpu_tune PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,Clang>:--cuda-include-ptx=all>)
add_gpu_run(checked.tune test_gpu_tune PREFLIGHT_CHECK=1)
# Those that lose the context or take all memory are skipped above, and have a process and the GPU to themselves.
add_gpu_run(tune.fault test_gpu_tune "" --no-skip "-tc=alone: a candidate that faults*")
add_gpu_run(tune.memory test_gpu_tune "" --no-skip "-tc=alone: measuring*")
set_tests_properties(gpu.tune gpu.checked.tune gpu.tune.memory PROPERTIES RUN_SERIAL ON)
