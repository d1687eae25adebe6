cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CUDA)
set(CMAKE_CUDA_STANDARD 14)  # which the target must raise

if(WAY STREQUAL "find_package")
  find_package(preflight REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  set(CMAKE_INSTALL_PREFIX staged)  # a relative one must not stop the configure
  add_subdirectory("${PREFLIGHT_SOURCE}" preflight)
else()
  include(FetchContent)
  FetchContent_Declare(preflight GIT_REPOSITORY "file://${PREFLIGHT_SOURCE}" GIT_TAG main)
  FetchContent_MakeAvailable(preflight)
endif()

add_executable(consumer main.cu)
target_link_libraries(consumer PRIVATE preflight::preflight)

if(WAY STREQUAL "FetchContent")
  return()
endif()

set(CMAKE_CUDA_FLAGS "--Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Wshadow,-Werror")
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_executable(dry_consumer dry_run.cu)
add_custom_command(TARGET dry_consumer POST_BUILD COMMAND dry_consumer)
if(WAY STREQUAL "add_subdirectory")
  target_link_libraries(dry_consumer PRIVATE preflight::preflight)  # so that the header compiles the engine
else()
  target_link_libraries(dry_consumer PRIVATE preflight::dry_run)
  add_executable(tune_matvec tune_matvec.cu)
  target_link_libraries(tune_matvec PRIVATE preflight::tune preflight::benchmark)
endif()
