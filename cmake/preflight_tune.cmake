# Completes preflight::tune and preflight::benchmark in the project that uses them. A project that links neither
# looks for nothing and downloads nothing.

include("${CMAKE_CURRENT_LIST_DIR}/preflight_require.cmake")

function(preflight_detail_complete_tuning tune benchmark)
  # One file of each target compiles the engine, with that target's flags, so an edit does not compile it again.
  set(engine "${CMAKE_BINARY_DIR}/preflight-engine/engine")
  foreach(extension cpp cu)
    file(CONFIGURE OUTPUT "${engine}.${extension}"
      CONTENT "#include <preflight/dry_run/engine.hpp>\n#include <preflight/tune/engine.hpp>\n")
  endforeach()
  set_property(TARGET ${tune} APPEND PROPERTY INTERFACE_SOURCES
    "$<BUILD_INTERFACE:${engine}.$<IF:$<BOOL:$<CXX_COMPILER_ID>>,cpp,cu>>")
  target_compile_definitions(${tune} INTERFACE "$<BUILD_INTERFACE:PREFLIGHT_SEPARATE_ENGINE>")

  # The last directory that can see the targets. By its end, the project has named any copies of its own.
  set(scope "${CMAKE_SOURCE_DIR}")
  get_target_property(is_imported ${tune} IMPORTED)
  get_target_property(is_global ${tune} IMPORTED_GLOBAL)
  if(is_imported AND NOT is_global)
    set(scope "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [==[${scope}]==] CALL preflight_detail_link_tuning ${tune} ${benchmark})")
endfunction()

function(preflight_detail_link_tuning tune benchmark)
  preflight_detail_libraries_below("${CMAKE_CURRENT_SOURCE_DIR}" linked)
  if(linked MATCHES "preflight::tune")
    preflight_detail_link_package(${tune} nlohmann_json nlohmann-json3-dev)
  endif()
  if(linked MATCHES "preflight::benchmark")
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
    preflight_detail_link_package(${benchmark} benchmark libbenchmark-dev)
  endif()
endfunction()

function(preflight_detail_libraries_below directory result)
  get_property(built DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  get_property(imported DIRECTORY "${directory}" PROPERTY IMPORTED_TARGETS)
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  set(found "")
  foreach(target IN LISTS built imported)
    if(TARGET ${target})
      get_property(own TARGET ${target} PROPERTY LINK_LIBRARIES)
      get_property(handed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND found ${own} ${handed_on})
    endif()
  endforeach()
  foreach(child IN LISTS children)
    preflight_detail_libraries_below("${child}" below)
    list(APPEND found ${below})
  endforeach()
  list(FILTER found INCLUDE REGEX "preflight::")
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# CMake forbids add_subdirectory in a deferred call, so a package cannot be built from its repository here.
function(preflight_detail_link_package target name apt_package)
  if(NOT TARGET ${name}::${name})
    preflight_detail_find_or_unpack(${name} ${apt_package})
  endif()
  if(NOT TARGET ${name}::${name})
    string(REPLACE preflight_ preflight:: shown ${target})
    message(FATAL_ERROR "${shown} needs the package ${name}, which was not found. Install it (on Debian, "
      "${apt_package}), or add it to the project with FetchContent.")
  endif()
  target_link_libraries(${target} INTERFACE "$<BUILD_INTERFACE:${name}::${name}>")
endfunction()
