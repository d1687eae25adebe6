# The objects OLD and NEW may both define only those of our symbols that releases share on purpose.
cmake_minimum_required(VERSION 3.25)

foreach(version OLD NEW)
  execute_process(COMMAND "${NM}" --defined-only --extern-only --format=posix "${${version}}"
    OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "_Z[A-Z]+9preflight[^ ]*" symbols_${version} "${listing}")
endforeach()

set(shared "^_Z[A-Z]+9preflight(6status|5error|9occupancy|6detail(9span_slot|11counted_refINS0_7countedEE|11journals_v1))")
set(both 0)
foreach(symbol IN LISTS symbols_NEW)
  if(symbol IN_LIST symbols_OLD)
    math(EXPR both "${both} + 1")
    if(NOT symbol MATCHES "${shared}")
      message(SEND_ERROR "Both releases define ${symbol}. Put it in PREFLIGHT_RELEASE.")
    endif()
  endif()
endforeach()
if(both EQUAL 0)
  message(FATAL_ERROR "Not even pf::status was found in both objects.")
endif()
