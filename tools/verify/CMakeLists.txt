# The gate as preflight's own build makes and installs it. For other projects, see cmake/preflight_verify.cmake.

if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json CONFIG QUIET)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  message(STATUS "preflight-verify will lack --baseline, which needs nlohmann/json (on Debian, nlohmann-json3-dev). "
    "A project that gives a BASELINE will compile its own.")
endif()

add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O1>)  # more takes longer to compile than it saves

# All but main, which the tests link too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
list(REMOVE_ITEM sources main.cpp)
add_library(preflight_gate STATIC EXCLUDE_FROM_ALL ${sources})
target_include_directories(preflight_gate PUBLIC .. ../../include)
target_compile_features(preflight_gate PUBLIC cxx_std_17)
target_link_libraries(preflight_gate PUBLIC CUDA::toolkit PRIVATE
  $<TARGET_NAME_IF_EXISTS:nlohmann_json::nlohmann_json> $<TARGET_NAME_IF_EXISTS:preflight_warnings>)

# The gate runs on the build machine, so a cross compiler cannot make it.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(preflight-verify main.cpp)
target_link_libraries(preflight-verify PRIVATE preflight_gate $<TARGET_NAME_IF_EXISTS:preflight_warnings>)
# The generator expression keeps a multi-config generator from adding a folder.
set_target_properties(preflight-verify PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${CMAKE_BINARY_DIR}/preflight-gate>")

if(PREFLIGHT_INSTALL)
  # OPTIONAL, since the package can be installed with no build.
  install(TARGETS preflight-verify OPTIONAL)
  # The path is relative, so that the prefix can be moved.
  set(folder cmake/preflight/tools/verify)
  file(RELATIVE_PATH bin "${CMAKE_INSTALL_FULL_DATADIR}/${folder}" "${CMAKE_INSTALL_FULL_BINDIR}")
  file(CONFIGURE OUTPUT installed.cmake @ONLY CONTENT [[
set(installed "${CMAKE_CURRENT_LIST_DIR}/@bin@/preflight-verify")
set(package_version @PROJECT_VERSION@)
]])
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/installed.cmake" DESTINATION "${CMAKE_INSTALL_DATADIR}/${folder}")
endif()
