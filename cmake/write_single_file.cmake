# Writes OUTPUT: <preflight/preflight.cuh> from INCLUDE_DIR, with each header that it includes in front of it.
cmake_minimum_required(VERSION 3.25)

function(append_header name)
  get_property(seen GLOBAL PROPERTY "seen ${name}")
  if(seen)
    return()
  endif()
  set_property(GLOBAL PROPERTY "seen ${name}" ON)

  file(READ "${INCLUDE_DIR}/${name}" text)
  set(own_include "#include <(preflight/[^>]+)>\n")
  string(REGEX MATCHALL "${own_include}" includes "${text}")
  foreach(include IN LISTS includes)
    string(REGEX REPLACE "${own_include}" "\\1" included "${include}")
    append_header("${included}")
  endforeach()
  string(REGEX REPLACE "${own_include}|#pragma once\n" "" text "${text}")
  file(APPEND "${OUTPUT}" "\n${text}")
endfunction()

file(WRITE "${OUTPUT}" "// preflight ${VERSION} as one file. Generated: edit the sources instead.\n#pragma once\n")
append_header(preflight/preflight.cuh)
