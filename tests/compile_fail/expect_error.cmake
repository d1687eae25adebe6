# Compiles SOURCE with the macro CASE, and expects one short error from preflight that holds each part of EXPECT.
cmake_minimum_required(VERSION 3.25)

# The device pass alone finds the mistake, and is the quickest.
execute_process(COMMAND "${NVCC}" -std=c++17 -I "${INCLUDE_DIR}" "-D${CASE}" -ptx "${SOURCE}" -o "${CASE}.ptx"
  RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
message("${output}")
if(NOT failed)
  message(FATAL_ERROR "It compiled.")
endif()

string(REGEX MATCHALL "\n" lines "${output}")
list(LENGTH lines line_count)
if(line_count GREATER 15)
  message(FATAL_ERROR "The error takes ${line_count} lines.")
endif()

string(REPLACE " | " ";" parts "static assertion failed with \"preflight:  | \n1 error detected | ${EXPECT}")
foreach(part IN LISTS parts)
  string(FIND "${output}" "${part}" found)
  if(found EQUAL -1)
    message(FATAL_ERROR "The error lacks: ${part}")
  endif()
endforeach()
