cmake_policy(VERSION 3.25)

include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit 12.4)

if(NOT TARGET preflight::preflight)
  include("${CMAKE_CURRENT_LIST_DIR}/preflight-targets.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/preflight_usage.cmake")
  preflight_add_usage_requirements(preflight::preflight)
endif()
