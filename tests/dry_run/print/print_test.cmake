# PROGRAM prints events.ptx as events.txt has it, and names what is wrong with a launch.
set(print "${PROGRAM}" "${CMAKE_CURRENT_LIST_DIR}/events.ptx" events)
execute_process(COMMAND ${print} "block=64 shared=256 [4000] 1000" OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
file(READ "${CMAKE_CURRENT_LIST_DIR}/events.txt" expected)
if(NOT printed STREQUAL expected)
  message(FATAL_ERROR "This differs from events.txt:\n${printed}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/../../support/expect.cmake")
expect(FAILS -E env ${print} "[4000]" SAYS "2 parameters, and the launch 1")
expect(FAILS -E env ${print} "block=0 [4000] 1" SAYS "positive lengths")
