# A shared_span compiles to the same shared loads and stores as a hand-written array.
cmake_minimum_required(VERSION 3.25)

foreach(way BY_HAND WITH_SPANS)
  execute_process(COMMAND "${NVCC}" -std=c++17 -DNDEBUG -D${way} -I "${INCLUDE_DIR}" -arch=compute_90 -ptx
    "${CMAKE_CURRENT_LIST_DIR}/span_code.cu" -o ${way}.ptx COMMAND_ERROR_IS_FATAL ANY)
  file(READ ${way}.ptx ptx)
  string(REGEX MATCHALL "(ld|st)\\.shared[.a-z0-9]*" ${way} "${ptx}")
  list(SORT ${way})
endforeach()

if(NOT BY_HAND STREQUAL WITH_SPANS OR NOT WITH_SPANS MATCHES "ld\\.shared\\.v4")
  message(FATAL_ERROR "By hand: ${BY_HAND}\nWith spans: ${WITH_SPANS}")
endif()
