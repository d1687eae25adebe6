# Completes preflight::dry_run, preflight::tune and preflight::benchmark in the project that uses them, with their
# engines and their packages. A project that links none of them compiles, looks for and downloads nothing.

include("${CMAKE_CURRENT_LIST_DIR}/preflight_require.cmake")

# <prefix> turns "tune" into the name of the target, and not of an alias.
function(preflight_detail_complete_later prefix directory)
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${directory}]==] CALL preflight_detail_complete ${prefix})")
endfunction()

# Runs at the end of the last directory that can see the targets. By then the project has set its flags, and has named
# any copies of the packages that it has.
function(preflight_detail_complete prefix)
  get_target_property(is_imported ${prefix}dry_run IMPORTED)
  get_target_property(is_global ${prefix}dry_run IMPORTED_GLOBAL)
  if((is_global OR NOT is_imported) AND NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
    preflight_detail_complete_later(${prefix} "${CMAKE_SOURCE_DIR}")
    return()
  endif()
  preflight_detail_read_below("${CMAKE_CURRENT_SOURCE_DIR}" linked LINK_LIBRARIES)
  if(NOT linked MATCHES "preflight(::|_)(dry_run|tune|benchmark)")
    return()
  endif()

  preflight_detail_choose_engine_language(language)
  preflight_detail_add_engine(${prefix} dry_run "${language}")
  if(linked MATCHES "preflight(::|_)tune")
    preflight_detail_require(nlohmann_json FOR preflight::tune)
    target_link_libraries(${prefix}tune INTERFACE "$<BUILD_INTERFACE:nlohmann_json::nlohmann_json>")
    preflight_detail_add_engine(${prefix} tune "${language}" nlohmann_json::nlohmann_json)
  endif()
  if(linked MATCHES "preflight(::|_)benchmark")
    # Its package asks for Threads, and CMake's own module refuses a project whose only language is CUDA.
    if(NOT CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CXX_COMPILER_LOADED)
      set(CMAKE_MODULE_PATH "${CMAKE_BINARY_DIR}/preflight-engine")
      file(CONFIGURE OUTPUT "${CMAKE_MODULE_PATH}/FindThreads.cmake" CONTENT [[
        if(NOT TARGET Threads::Threads)
          add_library(Threads::Threads INTERFACE IMPORTED)
          target_link_libraries(Threads::Threads INTERFACE pthread)
        endif()
        set(Threads_FOUND TRUE)]])
    endif()
    preflight_detail_require(benchmark FOR preflight::benchmark)
    target_link_libraries(${prefix}benchmark INTERFACE "$<BUILD_INTERFACE:benchmark::benchmark>")
  endif()
endfunction()

# preflight_detail_read_below(<directory> <result> <name>...): the values of these properties and variables, in the
# directory, its targets and all below it.
function(preflight_detail_read_below directory result)
  get_property(built DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  get_property(imported DIRECTORY "${directory}" PROPERTY IMPORTED_TARGETS)
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  # Our own targets link each other.
  list(FILTER built EXCLUDE REGEX "^preflight_(tune|benchmark)$")
  list(FILTER imported EXCLUDE REGEX "^preflight::")
  set(found "")
  foreach(name IN LISTS ARGN)
    get_directory_property(property DIRECTORY "${directory}" ${name})
    get_directory_property(variable DIRECTORY "${directory}" DEFINITION ${name})
    string(APPEND found " ${property} ${variable}")
    foreach(target IN LISTS built imported)
      if(TARGET ${target})
        get_property(own TARGET ${target} PROPERTY ${name})
        get_property(passed_on TARGET ${target} PROPERTY INTERFACE_${name})
        string(APPEND found " ${own} ${passed_on}")
      endif()
    endforeach()
  endforeach()
  foreach(child IN LISTS children)
    preflight_detail_read_below("${child}" below ${ARGN})
    string(APPEND found "${below}")
  endforeach()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# Sets `result` to the language in which this directory can compile the engines for all targets, or to nothing if
# each target must compile its own. support/engine_abi.hpp catches a setting that cannot be seen from here.
function(preflight_detail_choose_engine_language result)
  option(PREFLIGHT_SHARE_ENGINES "Compile preflight's engines once, and not in each target that links them" ON)
  set(${result} "" PARENT_SCOPE)
  set(language CXX)
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    set(language CUDA)
  endif()
  if(NOT PREFLIGHT_SHARE_ENGINES OR NOT CMAKE_${language}_COMPILER_LOADED)
    return()
  endif()

  get_directory_property(definitions COMPILE_DEFINITIONS)
  get_directory_property(options COMPILE_OPTIONS)
  preflight_detail_read_below("${CMAKE_CURRENT_SOURCE_DIR}" all_flags
    COMPILE_DEFINITIONS COMPILE_OPTIONS COMPILE_FLAGS CMAKE_CXX_FLAGS CMAKE_CUDA_FLAGS)
  foreach(setting _GLIBCXX_USE_CXX11_ABI=0 _GLIBCXX_DEBUG -stdlib=libc)
    if(all_flags MATCHES "${setting}" AND NOT "${definitions} ${options} ${CMAKE_${language}_FLAGS}" MATCHES "${setting}")
      message(STATUS "preflight: only part of this project has ${setting}, so each target compiles its own engine.")
      return()
    endif()
  endforeach()
  set(${result} ${language} PARENT_SCOPE)
endfunction()

# preflight_detail_add_engine(<prefix> <part> <language> [<library>...])
function(preflight_detail_add_engine prefix part language)
  set(source "${CMAKE_BINARY_DIR}/preflight-engine/${part}")
  foreach(extension cpp cu)
    file(CONFIGURE OUTPUT "${source}.${extension}" CONTENT "#if !defined(__CUDA_ARCH__)
#include <preflight/${part}/engine.hpp>
#include <preflight/support/engine_abi.hpp>
PREFLIGHT_DETAIL_DEFINE_ENGINE_ABI
#endif\n")
  endforeach()
  string(APPEND source ".$<IF:$<BOOL:$<CXX_COMPILER_ID>>,cpp,cu>")
  target_compile_definitions(${prefix}${part} INTERFACE "$<BUILD_INTERFACE:PREFLIGHT_SEPARATE_ENGINE>")
  if(NOT language)
    set_property(TARGET ${prefix}${part} APPEND PROPERTY INTERFACE_SOURCES "$<BUILD_INTERFACE:${source}>")
    return()
  endif()

  # Objects, because checked mode's reference to the dry run is weak, and would pull nothing from an archive. As link
  # items they pass through static and object libraries, and reach each program and shared library once. A static
  # library also holds a copy, for those who link it without us.
  set(engine preflight_${part}_engine)
  set(objects "$<TARGET_OBJECTS:${engine}>")
  target_link_libraries(${prefix}${part} INTERFACE "$<BUILD_INTERFACE:${objects}>")
  set_property(TARGET ${prefix}${part} APPEND PROPERTY INTERFACE_SOURCES
    "$<BUILD_INTERFACE:$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,STATIC_LIBRARY>:${objects}>>")
  add_dependencies(${prefix}${part} ${engine})
  if(TARGET ${engine})  # from find_package in another directory
    return()
  endif()

  add_library(${engine} OBJECT EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(${engine} PRIVATE preflight::preflight ${ARGN} $<TARGET_NAME_IF_EXISTS:preflight_warnings>)
  set_target_properties(${engine} PROPERTIES POSITION_INDEPENDENT_CODE ON CUDA_SEPARABLE_COMPILATION OFF
    INTERPROCEDURAL_OPTIMIZATION OFF CXX_CLANG_TIDY "" AUTOMOC OFF)
  # With LTO, each link would compile the engine again.
  set(PREFLIGHT_ENGINE_FLAGS "-O2 -g0 -w" CACHE STRING "Host compiler flags for preflight's engines, after the project's own")
  separate_arguments(flags UNIX_COMMAND "-fexceptions -fno-lto ${PREFLIGHT_ENGINE_FLAGS}")
  list(TRANSFORM flags PREPEND "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler=>")
  target_compile_options(${engine} PRIVATE ${flags})
endfunction()
