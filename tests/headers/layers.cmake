# Each folder of INCLUDE_DIR may include only itself and those before it here, and the core none of binary/ and analysis/.
cmake_minimum_required(VERSION 3.25)

set(layers support shared_span.cuh describe check binary analysis driver watch launch api preflight.cuh library library.hpp
  nvrtc nvrtc.hpp guard dry_run dry_run.hpp tune tune.hpp benchmark.hpp matvec matvec.cuh product_tuner.cuh)
set(core driver watch launch api preflight.cuh)
set(public_for_matvec matvec preflight.cuh support/version.hpp support/compiler.hpp)

file(GLOB_RECURSE headers RELATIVE "${INCLUDE_DIR}/preflight" "${INCLUDE_DIR}/preflight/*")
if(NOT headers)
  message(FATAL_ERROR "${INCLUDE_DIR} has no headers.")
endif()
foreach(header IN LISTS headers)
  string(REGEX MATCH "^[^/]+" own "${header}")
  list(FIND layers "${own}" own_place)
  if(own_place EQUAL -1)
    message(SEND_ERROR "${own} has no place among the layers.")
  endif()
  file(STRINGS "${INCLUDE_DIR}/preflight/${header}" lines REGEX "^ *# *include *(<preflight/|\")")
  foreach(line IN LISTS lines)
    if(NOT line MATCHES "<preflight/(([^/>]+)[^>]*)>")
      message(SEND_ERROR "${header} must include by <preflight/...>: ${line}")
      continue()
    endif()
    set(path "${CMAKE_MATCH_1}")
    set(used "${CMAKE_MATCH_2}")
    list(FIND layers "${used}" used_place)
    if(used_place GREATER own_place OR (used MATCHES "^(binary|analysis)$" AND own IN_LIST core) OR
        (own STREQUAL "analysis" AND NOT used MATCHES "^(analysis|binary|support)$") OR
        (own STREQUAL "matvec" AND NOT used IN_LIST public_for_matvec AND NOT path IN_LIST public_for_matvec))
      message(SEND_ERROR "${header} must not include ${path}.")
    endif()
  endforeach()
endforeach()
