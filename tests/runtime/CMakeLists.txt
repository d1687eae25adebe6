find_package(Threads REQUIRED)

function(use_fake_cuda target)
  target_link_libraries(${target} PRIVATE fake_cuda Threads::Threads)
  set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY None)
endfunction()

add_library(fake_cuda STATIC fake_cuda.cpp)
target_link_libraries(fake_cuda PRIVATE preflight_warnings CUDA::toolkit)
target_include_directories(fake_cuda PUBLIC .. PRIVATE "${PROJECT_SOURCE_DIR}/include")

foreach(name devices checked)
  preflight_add_test(${name} ${name}_test.cpp)
  use_fake_cuda(test_${name})
endforeach()
set_tests_properties(checked PROPERTIES ENVIRONMENT PREFLIGHT_CHECK=1)

preflight_add_program(one_fake_launch one_launch.cpp)
target_compile_definitions(one_fake_launch PRIVATE WITH_FAKE_CUDA)
use_fake_cuda(one_fake_launch)
preflight_add_program(one_real_launch one_launch.cpp)
add_dependencies(cpu_tests one_fake_launch one_real_launch)

function(expect_output name program environment output)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES LABELS cpu ENVIRONMENT "${environment}" PASS_REGULAR_EXPRESSION "${output}")
endfunction()

expect_output(environment.silent one_fake_launch PREFLIGHT_TRACE=off "^launched\n$")
expect_output(environment.trace one_fake_launch PREFLIGHT_TRACE=yes
  "^preflight: lone at one_launch.cpp:[0-9]+: grid .2, 1, 1., block .64, 1, 1.[^\n]*occupancy 67%[^\n]*\nlaunched\n$")
expect_output(environment.misspelt one_fake_launch PREFLIGHT_CHECK=maybe "^refused\n.*PREFLIGHT_CHECK is \"maybe\"")
expect_output(environment.no_gpu one_real_launch CUDA_VISIBLE_DEVICES=-1
  "^no device\nlone at one_launch.cpp:[0-9]+: .*nvidia-smi")
