# The core as one header, to drop into any project.
set(PREFLIGHT_SINGLE_FILE "${PROJECT_BINARY_DIR}/single_file/preflight.cuh")
file(GLOB_RECURSE preflight_headers "${PROJECT_SOURCE_DIR}/include/*")
add_custom_command(OUTPUT "${PREFLIGHT_SINGLE_FILE}"
  COMMAND "${CMAKE_COMMAND}" "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include" "-DOUTPUT=${PREFLIGHT_SINGLE_FILE}"
    "-DVERSION=${PROJECT_VERSION}" -P "${CMAKE_CURRENT_LIST_DIR}/write_single_file.cmake"
  DEPENDS ${preflight_headers} "${CMAKE_CURRENT_LIST_DIR}/write_single_file.cmake"
  VERBATIM)
add_custom_target(preflight_single_file DEPENDS "${PREFLIGHT_SINGLE_FILE}")
