# No test passes or skips when it should fail. Takes PROGRAM, BUILD_DIR, CONFIG and WORK.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/../support/expect.cmake")
unset(ENV{PREFLIGHT_REQUIRE_GPU})

# expect_status(<status> <variable>=<value>... <program> <argument>...)
function(expect_status wanted)
  execute_process(COMMAND env ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output)
  if(NOT status EQUAL wanted)
    message(SEND_ERROR "${ARGN} ended with ${status}, and not ${wanted}:\n${output}")
  endif()
endfunction()

expect_status(0 PREFLIGHT_REQUIRE_GPU=1 "${PROGRAM}" -tc=runs*)
expect_status(1 "${PROGRAM}" -tc=misspelt)
expect_status(1 "${PROGRAM}" -tc=alone)
expect_status(0 "${PROGRAM}" -tc=alone --no-skip)
expect_status(0 "${PROGRAM}" --list-test-cases)
expect_status(77 PREFLIGHT_REQUIRE_GPU=1 TEST_NEEDS_SM_90=1 "${PROGRAM}")
foreach(absent 34 35 100)  # a stub, no driver, no device
  expect_status(77 CUDA_ERROR=${absent} "${PROGRAM}")
  expect_status(1 CUDA_ERROR=${absent} PREFLIGHT_REQUIRE_GPU=1 "${PROGRAM}")
endforeach()
foreach(broken 3 35 46 803 999)  # not initialised, too old, busy, mismatched, unknown
  expect_status(1 CUDA_ERROR=${broken} DRIVER_VERSION=11080 "${PROGRAM}")
endforeach()

# CTest on this build's own tests, with every GPU hidden, and with its logs in another folder.
file(WRITE "${WORK}/CTestTestfile.cmake" "subdirs([[${BUILD_DIR}]])\n")
set(ENV{CUDA_VISIBLE_DEVICES} -1)
set(ctest "${CMAKE_CTEST_COMMAND}" --test-dir "${WORK}" -C "${CONFIG}")
set(one_of_each -R "^gpu.(graph|example.first_launch)$")
expect(PASSES -E env ${ctest} ${one_of_each} SAYS "graph .Skipped" "first_launch .Skipped")
set(ENV{PREFLIGHT_REQUIRE_GPU} 1)
expect(FAILS -E env ${ctest} ${one_of_each} SAYS "graph .Failed" "first_launch .Failed")
expect(PASSES -E env ${ctest} -L gpu --show-only=json-v1 SAYS "gpu.example.pytorch" NEVER SKIP_RETURN_CODE)
