cmake_policy(VERSION 3.25)

include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit 12.4)

if(NOT TARGET preflight::preflight)
  include("${CMAKE_CURRENT_LIST_DIR}/preflight-targets.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/preflight_usage.cmake")
  preflight_add_usage_requirements(preflight::preflight)
  include("${CMAKE_CURRENT_LIST_DIR}/preflight_engines.cmake")
  preflight_detail_complete_later(preflight:: "${CMAKE_CURRENT_SOURCE_DIR}")

  include("${CMAKE_CURRENT_LIST_DIR}/preflight_verify.cmake")
  get_target_property(preflight_includes preflight::preflight INTERFACE_INCLUDE_DIRECTORIES)
  preflight_detail_locate_gate("${CMAKE_CURRENT_LIST_DIR}/tools" "${preflight_includes}")
  unset(preflight_includes)
endif()
