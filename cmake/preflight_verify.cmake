# preflight_verify(<target> [STRICT] [REQUIRE_DESCRIPTORS] [BASELINE <report.json>]): checks the target's kernels
# and descriptors before it is linked, and adds the target <target>_preflight_report.

include("${CMAKE_CURRENT_LIST_DIR}/preflight_verify_objects.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/preflight_require.cmake")

# Global properties, because the caller of preflight_verify may be in any directory.
function(preflight_detail_locate_gate tools_dir include_dir)
  set_property(GLOBAL PROPERTY PREFLIGHT_TOOLS_DIR "${tools_dir}")
  set_property(GLOBAL PROPERTY PREFLIGHT_GATE_INCLUDES "${tools_dir}" "${include_dir}" ${CUDAToolkit_INCLUDE_DIRS})
endfunction()

# Sets `result` to the installed preflight-verify, or to nothing. An install with no build has none, and may leave
# an earlier release's in place. One that was built for another machine does not run.
function(preflight_detail_find_installed_program needs_json result)
  set(${result} "" PARENT_SCOPE)
  get_property(tools GLOBAL PROPERTY PREFLIGHT_TOOLS_DIR)
  include("${tools}/verify/installed.cmake" OPTIONAL RESULT_VARIABLE is_package)
  if(NOT is_package)
    return()
  endif()
  cmake_path(NORMAL_PATH installed)
  file(GLOB watched CONFIGURE_DEPENDS "${installed}")  # configures again when it comes or goes
  execute_process(COMMAND "${installed}" --version OUTPUT_VARIABLE version ERROR_QUIET)
  if(version MATCHES "^preflight-verify ${package_version}[ \n]" AND NOT (needs_json AND version MATCHES "without --baseline"))
    set(${result} "${installed}" PARENT_SCOPE)
  elseif(EXISTS "${installed}")
    message(STATUS "preflight_verify: ${installed} does not run, is not version ${package_version}, or cannot "
      "read a baseline, so this build compiles its own.")
  endif()
endfunction()

# The gate runs on the build machine, so it takes none of the project's flags, launchers or cross compiler.
function(preflight_detail_compile_program needs_json program)
  if(CMAKE_CXX_COMPILER AND NOT CMAKE_CROSSCOMPILING)
    separate_arguments(compiler UNIX_COMMAND "${CMAKE_CXX_COMPILER_ARG1}")
    list(PREPEND compiler "${CMAKE_CXX_COMPILER}")
  else()
    find_program(PREFLIGHT_BUILD_MACHINE_CXX NAMES c++ g++ clang++ NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    set(compiler "${PREFLIGHT_BUILD_MACHINE_CXX}")
  endif()
  get_property(tools GLOBAL PROPERTY PREFLIGHT_TOOLS_DIR)
  get_property(includes GLOBAL PROPERTY PREFLIGHT_GATE_INCLUDES)
  list(TRANSFORM includes PREPEND -I)
  # Only a baseline needs nlohmann/json, so nothing else downloads it.
  set(json "")
  if(needs_json)
    preflight_detail_require(nlohmann_json FOR "preflight_verify's BASELINE")
    get_target_property(json nlohmann_json::nlohmann_json INTERFACE_INCLUDE_DIRECTORIES)
    string(REGEX REPLACE "\\$<BUILD_INTERFACE:([^>]*)>" "\\1" json "${json}")
    list(FILTER json EXCLUDE REGEX "INSTALL_INTERFACE")
    list(TRANSFORM json PREPEND -idirafter)
  endif()
  string(REGEX REPLACE "[][*?]" "[\\0]" escaped "${tools}")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${escaped}/verify/*.cpp")
  file(MAKE_DIRECTORY "${program}.dir")
  set(objects "")
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    set(object "${program}.dir/${name}.o")
    list(APPEND objects "${object}")
    add_custom_command(OUTPUT "${object}"
      COMMAND ${compiler} -std=c++17 -O1 ${includes} -MMD -MF "${object}.d" -c "${source}" -o "${object}"
        "$<$<STREQUAL:${name},baseline>:${json}>"
      DEPENDS "${source}" DEPFILE "${object}.d"
      COMMENT "Building preflight-verify: ${name}.cpp" COMMAND_EXPAND_LISTS VERBATIM)
  endforeach()
  add_custom_command(OUTPUT "${program}" COMMAND ${compiler} ${objects} -o "${program}" DEPENDS ${objects}
    COMMENT "Linking preflight-verify" VERBATIM)
endfunction()

# Sets `program` to the gate's file.
function(preflight_detail_program_path)
  set(PREFLIGHT_VERIFY_PROGRAM "" CACHE FILEPATH "A preflight-verify to use in place of the installed or a compiled one")
  set(program "${CMAKE_BINARY_DIR}/preflight-gate/preflight-verify" PARENT_SCOPE)
  if(PREFLIGHT_VERIFY_PROGRAM)
    set(program "${PREFLIGHT_VERIFY_PROGRAM}" PARENT_SCOPE)
  endif()
endfunction()

# Adds the target preflight-verify, which provides that file. Called once all baselines are known.
function(preflight_detail_add_program program)
  if(TARGET preflight-verify)
    return()
  endif()
  add_custom_target(preflight-verify DEPENDS "${program}")
  if(PREFLIGHT_VERIFY_PROGRAM)
    return()
  endif()
  get_property(needs_json GLOBAL PROPERTY PREFLIGHT_GATE_NEEDS_JSON)
  preflight_detail_find_installed_program("${needs_json}" installed)
  file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/preflight-gate")
  if(IS_SYMLINK "${program}")
    file(REMOVE "${program}")
  endif()
  if(installed)
    file(CREATE_LINK "${installed}" "${program}" SYMBOLIC COPY_ON_ERROR)
  else()
    preflight_detail_compile_program("${needs_json}" "${program}")
  endif()
endfunction()

# Adds the arguments of preflight_verify to the program's for that target.
function(preflight_detail_add_rules target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STRICT;REQUIRE_DESCRIPTORS" BASELINE "")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "preflight_verify takes one target and STRICT, REQUIRE_DESCRIPTORS or BASELINE <file>, "
      "and was also given: ${arg_UNPARSED_ARGUMENTS}")
  elseif(arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "preflight_verify: BASELINE needs a file, which is a stored JSON report.")
  endif()
  if(arg_STRICT)
    set_property(TARGET ${target} APPEND_STRING PROPERTY PREFLIGHT_GATE_RULES "--strict\n")
  endif()
  if(arg_REQUIRE_DESCRIPTORS)
    set_property(TARGET ${target} APPEND_STRING PROPERTY PREFLIGHT_GATE_RULES "--require-descriptors\n")
  endif()
  if(DEFINED arg_BASELINE)
    set_property(GLOBAL PROPERTY PREFLIGHT_GATE_NEEDS_JSON ON)
    cmake_path(ABSOLUTE_PATH arg_BASELINE NORMALIZE)
    set_property(TARGET ${target} APPEND_STRING PROPERTY PREFLIGHT_GATE_RULES "--baseline=${arg_BASELINE}\n")
    # The program says how to write a file that is missing. The glob configures again when it comes or goes.
    file(GLOB watched CONFIGURE_DEPENDS "${arg_BASELINE}")
    if(EXISTS "${arg_BASELINE}" AND NOT arg_BASELINE MATCHES "\\$<")
      set_property(TARGET ${target} PROPERTY PREFLIGHT_GATE_BASELINE "${arg_BASELINE}")
    endif()
  endif()
endfunction()

function(preflight_verify target)
  if(NOT TARGET "${target}")
    message(FATAL_ERROR "preflight_verify: \"${target}\" is not a target. Call it after add_executable or add_library.")
  endif()
  preflight_detail_resolve_alias(target)
  preflight_detail_is_compiled_here(${target} is_compiled)
  if(NOT is_compiled)
    message(FATAL_ERROR "preflight_verify: this project compiles no source for \"${target}\". "
      "Name the executable or library that holds the descriptors.")
  endif()
  preflight_detail_program_path()
  preflight_detail_add_rules(${target} ${ARGN})
  if(TARGET ${target}_preflight_report)
    return()
  endif()

  set(files "${CMAKE_BINARY_DIR}/preflight-gate/${target}")
  get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(is_multi_config)
    string(APPEND files "-$<CONFIG>")
  endif()
  set_target_properties(${target} PROPERTIES PREFLIGHT_GATE_PROGRAM "${program}" PREFLIGHT_GATE_FILES "${files}")

  # A failure before the link leaves the target out of date, so the next build fails too.
  get_target_property(type ${target} TYPE)
  get_target_property(directory ${target} BINARY_DIR)
  if(NOT type STREQUAL "OBJECT_LIBRARY" AND directory STREQUAL CMAKE_CURRENT_BINARY_DIR)
    add_custom_command(TARGET ${target} PRE_LINK COMMAND "${program}" "@${files}.args" "@${files}.rules" VERBATIM)
    set_target_properties(${target} PROPERTIES PREFLIGHT_GATE_BEFORE_LINK ON)
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${program}")
    # That is enough for Ninja, which can then compile the target while the program is being built.
    if(type STREQUAL "STATIC_LIBRARY" OR NOT CMAKE_GENERATOR MATCHES "Ninja")
      add_dependencies(${target} preflight-verify)
    endif()
  else()
    message(STATUS "preflight_verify: ${target} has no link step in this directory, so building it alone "
      "checks nothing. The default build checks it, as does the target ${target}_preflight_gate.")
  endif()

  set(PREFLIGHT_REPORT_ONLY "" CACHE STRING "Patterns for the kernels that the gate's reports show; empty for all")
  list(TRANSFORM PREFLIGHT_REPORT_ONLY PREPEND --only= OUTPUT_VARIABLE only)
  add_custom_target(${target}_preflight_report
    COMMAND "${program}" "@${files}.args" ${only} --table --html "${files}.html" --json "${files}.json"
    COMMAND "${CMAKE_COMMAND}" -E echo "Wrote ${files}.html and ${files}.json"
    USES_TERMINAL VERBATIM)
  add_dependencies(${target}_preflight_report ${target} preflight-verify)

  # Sources, libraries and launchers may still be added after this call.
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==] CALL preflight_detail_finish_gate ${target})")
endfunction()

function(preflight_detail_finish_gate target)
  preflight_detail_find_parts(${target})
  get_target_property(program ${target} PREFLIGHT_GATE_PROGRAM)
  get_target_property(files ${target} PREFLIGHT_GATE_FILES)
  preflight_detail_add_program("${program}")

  set(arguments "")
  set(objects "")
  foreach(part IN LISTS checked linked)
    set(of_part "$<FILTER:$<TARGET_OBJECTS:${part}>,INCLUDE,\\.o(bj)?$>")
    list(APPEND objects "${of_part}")
    set(option "--linked=")
    if(part IN_LIST checked)
      set(option "")
      preflight_detail_emit_records(${part})
    endif()
    preflight_detail_keep_intermediates(${part})
    string(APPEND arguments "$<$<BOOL:${of_part}>:${option}$<JOIN:${of_part},\n${option}>\n>")
  endforeach()
  file(GENERATE OUTPUT "${files}.args" CONTENT "${arguments}")
  # Apart from the objects, so that the program can still report on a target that the rules refuse.
  get_property(rules TARGET ${target} PROPERTY PREFLIGHT_GATE_RULES)
  get_property(baseline TARGET ${target} PROPERTY PREFLIGHT_GATE_BASELINE)
  file(GENERATE OUTPUT "${files}.rules" CONTENT "${rules}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${files}.rules" ${baseline})

  # A step of its own where there is no link to go before, or where a change in a library or a rule causes none.
  get_target_property(before_link ${target} PREFLIGHT_GATE_BEFORE_LINK)
  get_target_property(type ${target} TYPE)
  if(NOT before_link OR ((linked OR rules) AND type STREQUAL "STATIC_LIBRARY"))
    add_custom_command(OUTPUT "${files}.passed"
      COMMAND "${program}" "@${files}.args" "@${files}.rules"
      COMMAND "${CMAKE_COMMAND}" -E touch "${files}.passed"
      DEPENDS "${program}" "${files}.args" "${files}.rules" ${baseline} ${objects}
      COMMENT "Verifying the descriptors of ${target}" VERBATIM)
    add_custom_target(${target}_preflight_gate DEPENDS "${files}.passed")
    add_dependencies(${target}_preflight_gate preflight-verify ${checked} ${linked})
    get_target_property(is_excluded ${target} EXCLUDE_FROM_ALL)
    if(NOT is_excluded)
      set_target_properties(${target}_preflight_gate PROPERTIES EXCLUDE_FROM_ALL OFF)
    endif()
  endif()
endfunction()
