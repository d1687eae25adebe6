cmake_minimum_required(VERSION 3.25)
file(STRINGS include/preflight/support/version.hpp version REGEX "^#define PREFLIGHT_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(preflight VERSION ${version} DESCRIPTION "Typed, checked CUDA kernel launches" LANGUAGES CXX)

include(GNUInstallDirs)
find_package(CUDAToolkit 12.4 REQUIRED)

add_library(preflight INTERFACE)
add_library(preflight::preflight ALIAS preflight)
target_include_directories(preflight INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
include(cmake/preflight_usage.cmake)
preflight_add_usage_requirements(preflight)

foreach(part dry_run tune benchmark)
  add_library(preflight_${part} INTERFACE)
  add_library(preflight::${part} ALIAS preflight_${part})
  set_target_properties(preflight_${part} PROPERTIES EXPORT_NAME ${part})
endforeach()
# The dry run opens the system's zstd and LZ4 when it meets compressed code, and guards may start a thread.
target_link_libraries(preflight_dry_run INTERFACE preflight ${CMAKE_DL_LIBS} pthread)
target_link_libraries(preflight_tune INTERFACE preflight_dry_run)
target_link_libraries(preflight_benchmark INTERFACE preflight_dry_run)
include(cmake/preflight_engines.cmake)
preflight_detail_complete_later(preflight_ "${CMAKE_CURRENT_SOURCE_DIR}")

include(cmake/extras.cmake)

include(cmake/preflight_verify.cmake)
preflight_detail_locate_gate("${PROJECT_SOURCE_DIR}/tools" "${PROJECT_SOURCE_DIR}/include")

option(PREFLIGHT_INSTALL "Add preflight's install rules" ${PROJECT_IS_TOP_LEVEL})
if(PREFLIGHT_INSTALL)
  include(cmake/install.cmake)
endif()

add_subdirectory(tools/run)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
  if(BUILD_TESTING)
    include(cmake/development.cmake)
    include(cmake/dependencies.cmake)
  endif()
  add_subdirectory(tools/verify)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(examples)
    add_subdirectory(bench)
    add_subdirectory(tests/skipping)
  endif()
endif()
