# A user's project. build_test.cmake copies it to a path with spaces, and edits settings.h between builds.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX CUDA)

if(PREFLIGHT_SOURCE)
  include(FetchContent)
  FetchContent_Declare(preflight SOURCE_DIR "${PREFLIGHT_SOURCE}")
  FetchContent_MakeAvailable(preflight)
else()
  find_package(preflight REQUIRED)
endif()

# Two sources with one base name, and no descriptor.
add_library(kernels ${KERNELS_TYPE} one/kernels.cu two/kernels.cu)

# Only descriptors, in a file that nvcc never sees. Its libraries are named after the call.
add_library(described STATIC described.cpp)
preflight_verify(described)
target_link_libraries(described PUBLIC preflight::preflight kernels)

add_library(part OBJECT part.cpp)
target_link_libraries(part PRIVATE preflight::preflight)

add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin PRIVATE preflight::preflight kernels)
preflight_verify(plugin)

add_executable(program main.cu)
target_link_libraries(program PRIVATE part described)
preflight_verify(program)
