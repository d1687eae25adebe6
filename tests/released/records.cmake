# Builds a released example with the released headers, and expects today's gate to read its descriptor.
cmake_minimum_required(VERSION 3.25)

file(MAKE_DIRECTORY example.o.keep)
execute_process(COMMAND "${NVCC}" -std=c++17 -I "${RELEASED}/include" -DPREFLIGHT_VERIFY -DMISTAKE -arch=sm_90 --keep
  --keep-dir example.o.keep -c "${RELEASED}/examples/huge_local_array.cu" -o example.o COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${GATE}" example.o RESULT_VARIABLE status ERROR_VARIABLE output)
if(NOT status EQUAL 1 OR NOT output MATCHES "stack frame of 1228800 B.*1 refused")
  message(FATAL_ERROR "The gate gave ${status}: ${output}")
endif()
