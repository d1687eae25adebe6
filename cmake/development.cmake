# Compiler settings for preflight's own tests, examples and benchmarks. None of this reaches users.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()

# "native" is an error on a machine with no GPU, where we build for the H100 instead.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE capabilities RESULT_VARIABLE failed ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" capabilities "${capabilities}")
  if(failed OR NOT capabilities)
    set(capabilities 9.0)
  endif()
  list(REMOVE_DUPLICATES capabilities)
  string(REPLACE "." "" capabilities "${capabilities}")
  set(CMAKE_CUDA_ARCHITECTURES "${capabilities}" CACHE STRING "GPU architectures to build for")
endif()

enable_language(CUDA)

foreach(language CXX CUDA)
  if(NOT CMAKE_${language}_STANDARD)
    set(CMAKE_${language}_STANDARD 17)
  endif()
  set(CMAKE_${language}_EXTENSIONS OFF)
endforeach()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# From CUDA 13, Thrust is in a folder that only nvcc knows of.
if(CMAKE_CUDA_COMPILER_ID STREQUAL "Clang")
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl_dirs)
  include_directories(SYSTEM ${cccl_dirs})
endif()

option(PREFLIGHT_WERROR "Treat warnings as errors" OFF)

add_library(preflight_warnings INTERFACE)
set(host_warnings -Wall -Wextra -Wshadow)
set(nvcc_warnings "")
if(PREFLIGHT_WERROR)
  list(APPEND host_warnings -Werror)
  list(APPEND nvcc_warnings --Werror=all-warnings)
endif()
list(JOIN host_warnings "," forwarded)
target_compile_options(preflight_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${host_warnings}>"
  # Clang's would reject the __COUNTER__ in the macros of doctest.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wpedantic>"
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:${nvcc_warnings};-Xcompiler=${forwarded}>"
  "$<$<COMPILE_LANG_AND_ID:CUDA,Clang>:${host_warnings};-Wno-unknown-cuda-version>")

# Users get the engines optimised and with no warnings, whatever their build type.
set(engine_level -O2)
if("$ENV{PREFLIGHT_GPU_TESTS_CANNOT_RUN}")
  set(engine_level -Og)
endif()
set(PREFLIGHT_ENGINE_FLAGS "$<$<CONFIG:Release>:${engine_level}>" CACHE STRING "Host compiler flags for preflight's engines")

# For a target whose kernels never run. nvcc gives all its errors and warnings, and then generates no device code.
add_library(device_syntax_only INTERFACE)
target_compile_options(device_syntax_only INTERFACE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-fdevice-syntax-only>)

# Builds this folder and those below it with -O0. For nvcc that is the level of the host code alone.
macro(preflight_leave_unoptimised)
  foreach(language CXX CUDA)
    string(REGEX REPLACE -O[13] -O0 CMAKE_${language}_FLAGS_RELEASE "${CMAKE_${language}_FLAGS_RELEASE}")
  endforeach()
endmacro()

# For a folder whose programs need a GPU. Where none can run, their host code is not worth optimising.
macro(preflight_optimise_only_for_gpu)
  if("$ENV{PREFLIGHT_GPU_TESTS_CANNOT_RUN}" AND CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
    preflight_leave_unoptimised()
  endif()
endmacro()

# The same for the kernels of this folder's later targets: where they cannot run, it is enough that they assemble.
macro(preflight_optimise_kernels_only_for_gpu)
  if("$ENV{PREFLIGHT_GPU_TESTS_CANNOT_RUN}" AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
    add_compile_options($<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--Ofast-compile=max>)
  endif()
endmacro()

# preflight_add_program(<name> <source>...). Examples and benchmarks pass the build gate; tests do not,
# since some of their descriptors are untrue on purpose.
function(preflight_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE preflight::preflight preflight_warnings)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  if(folder MATCHES "^(examples|bench)")
    preflight_verify(${name})
  endif()
endfunction()
