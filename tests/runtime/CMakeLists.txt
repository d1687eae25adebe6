find_package(Threads REQUIRED)

# Shared libraries that a test loads find the fake in the program.
function(use_fake_cuda target)
  target_link_libraries(${target} PRIVATE fake_cuda)
  set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY None ENABLE_EXPORTS ON)
endfunction()

add_library(fake_cuda OBJECT fake/cudart.cpp fake/driver.cpp fake/graphs.cpp fake/libraries.cpp)
target_link_libraries(fake_cuda PRIVATE preflight_warnings CUDA::toolkit PUBLIC Threads::Threads)
target_include_directories(fake_cuda PUBLIC .. PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_options(fake_cuda PRIVATE -O0)

preflight_add_test(devices contracts_test.cpp devices_test.cpp features_test.cpp options_test.cpp)
compile_as_one_file(test_devices)
preflight_add_test(checked checked_test.cpp)
preflight_add_test(libraries libraries_test.cpp)
preflight_add_test(drivers drivers_test.cpp)
foreach(name devices checked libraries drivers)
  use_fake_cuda(test_${name})
endforeach()
set_tests_properties(checked drivers PROPERTIES ENVIRONMENT PREFLIGHT_CHECK=1)
# The sanitizers must see configure and launch as users build them, which is optimised.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_compile_options(test_devices PRIVATE -O2)
  target_compile_options(test_checked PRIVATE -O2)
endif()

add_library(unloaded_stub MODULE unloaded_stub.cpp)
add_dependencies(test_libraries unloaded_stub)
target_link_libraries(test_libraries PRIVATE image_files ${CMAKE_DL_LIBS})
target_compile_definitions(test_libraries PRIVATE "UNLOADED_STUB=\"$<TARGET_FILE:unloaded_stub>\"")
foreach(name libraries drivers)
  target_compile_options(test_${name} PRIVATE -O0)  # optimising takes longer than it saves
endforeach()

foreach(driver 11.8 12.0 12.8 no_pinning no_writes)
  add_test(NAME drivers.${driver} COMMAND test_drivers)
  set_tests_properties(drivers.${driver} PROPERTIES LABELS cpu ENVIRONMENT "PREFLIGHT_CHECK=1;FAKE_DRIVER=${driver}")
endforeach()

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
set(launched "^preflight: [^\n]*the dry run is not linked[^\n]*\nlaunched\n$")
expect_output(environment.no_dry_run one_fake_launch "PREFLIGHT_CHECK=1;LAUNCH_AGAIN=1" "${launched}")
expect_output(exit.fault one_fake_launch "PREFLIGHT_CHECK=1;LAUNCH_ENDS=in_fault"
  "preflight: at exit: [^\n]*This launch was running, or ran last:\n  lone at one_launch.cpp")
expect_output(exit.reset one_fake_launch "PREFLIGHT_CHECK=1;LAUNCH_ENDS=in_reset_and_failure"
  "preflight: at exit: a context was reset[^\n]*\n  lone at one_launch.cpp")
expect_output(exit.tidy_reset one_fake_launch "PREFLIGHT_CHECK=1;LAUNCH_ENDS=in_reset" "${launched}")
expect_output(exit.still_running one_fake_launch "PREFLIGHT_CHECK=1;LAUNCH_ENDS=never" "${launched}")
expect_output(exit.explained one_fake_launch "PREFLIGHT_CHECK=1;LAUNCH_ENDS=in_explained_fault" "${launched}")
expect_output(exit.unchecked one_fake_launch "PREFLIGHT_CHECK=0;LAUNCH_ENDS=in_fault" "^launched\n$")
