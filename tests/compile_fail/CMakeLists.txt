# preflight_add_compile_error(<name> <source> <macro> "<text> | <text>")
function(preflight_add_compile_error name source macro expected)
  add_test(NAME compile_fail.${name} COMMAND "${CMAKE_COMMAND}" "-DNVCC=${CUDAToolkit_NVCC_EXECUTABLE}"
    "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include" "-DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${source}"
    "-DCASE=${macro}" "-DEXPECT=${expected}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/expect_error.cmake")
  set_tests_properties(compile_fail.${name} PROPERTIES LABELS compile_fail)
endfunction()

# A case is `#ifdef FAIL_<NAME>  // <text> | <text>`, the mistake, `#else`, and its twin. The build compiles every
# twin, and a test for each case expects an error that holds each text.
set(sources arguments.cu contracts.cu descriptors.cu options.cu required_stream.cu tuning.cu every_site.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

add_library(compiling_twins OBJECT ${sources})
target_link_libraries(compiling_twins PRIVATE preflight::preflight device_syntax_only preflight_warnings)
add_dependencies(cpu_tests compiling_twins)

foreach(source IN LISTS sources)
  file(STRINGS ${source} cases REGEX "^#ifdef FAIL_")
  foreach(case IN LISTS cases)
    if(NOT case MATCHES "^#ifdef FAIL_([A-Z0-9_]+) +// (.+)$")
      message(FATAL_ERROR "${source}: this case expects no text: ${case}")
    endif()
    string(TOLOWER "${CMAKE_MATCH_1}" name)
    preflight_add_compile_error(${name} ${source} FAIL_${CMAKE_MATCH_1} "${CMAKE_MATCH_2}")
  endforeach()
endforeach()

add_test(NAME compile_fail.every_site COMMAND "${CMAKE_COMMAND}" "-DNVCC=${CUDAToolkit_NVCC_EXECUTABLE}"
  "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include" -P "${CMAKE_CURRENT_SOURCE_DIR}/every_site.cmake")
set_tests_properties(compile_fail.every_site PROPERTIES LABELS compile_fail)
