# The target image_files: image_kernels.cu in each format that pf::library loads, and for a GPU that is not ours.

list(GET CMAKE_CUDA_ARCHITECTURES 0 own_architecture)
string(REGEX MATCH "^[0-9]+" own_architecture "${own_architecture}")
if(NOT own_architecture)
  set(own_architecture 90)
endif()
if(own_architecture MATCHES "^8.$")
  set(other_architecture 90)
else()
  set(other_architecture 80)
endif()

set(image_dir "${CMAKE_CURRENT_BINARY_DIR}/images")
file(MAKE_DIRECTORY "${image_dir}")
add_custom_target(make_image_files)

function(add_image format)
  set(source "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/image_kernels.cu")
  add_custom_command(OUTPUT "${image_dir}/kernels.${format}"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++17 -I "${PROJECT_SOURCE_DIR}/include" ${ARGN} "${source}"
      -o "${image_dir}/kernels.${format}"
    DEPENDS "${source}" "${PROJECT_SOURCE_DIR}/include/preflight/shared_span.cuh"
    VERBATIM)
  target_sources(make_image_files PRIVATE "${image_dir}/kernels.${format}")
endfunction()

add_image(ptx -ptx -arch=compute_75)
add_image(cubin -cubin -arch=sm_${own_architecture})
add_image(fatbin -fatbin -arch=sm_${own_architecture})
add_image(other.cubin -cubin -arch=sm_${other_architecture})
add_image(other.fatbin -fatbin -gencode arch=compute_${other_architecture},code=sm_${other_architecture})

# What the dry run's fuzzer damages.
foreach(format IN ITEMS shapes.ptx shapes.debug.ptx)
  set(source "${PROJECT_SOURCE_DIR}/tests/dry_run/shapes.cuh")
  add_custom_command(OUTPUT "${image_dir}/kernels.${format}"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++17 -w -ptx -arch=compute_90
      "$<IF:$<STREQUAL:${format},shapes.ptx>,-lineinfo,-G>" -x cu "${source}" -o "${image_dir}/kernels.${format}"
    DEPENDS "${source}" VERBATIM)
  target_sources(make_image_files PRIVATE "${image_dir}/kernels.${format}")
endforeach()

foreach(name required span_version_1)
  configure_file(support/${name}.ptx "${image_dir}/kernels.${name}.ptx" COPYONLY)
  foreach(format cubin fatbin)
    add_custom_command(OUTPUT "${image_dir}/kernels.${name}.${format}"
      COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -${format} -arch=sm_${own_architecture} kernels.${name}.ptx
        -o kernels.${name}.${format}
      DEPENDS "${image_dir}/kernels.${name}.ptx" WORKING_DIRECTORY "${image_dir}" VERBATIM)
    target_sources(make_image_files PRIVATE "${image_dir}/kernels.${name}.${format}")
  endforeach()
endforeach()

add_library(image_files INTERFACE)
target_compile_definitions(image_files INTERFACE "IMAGE_DIR=\"${image_dir}\""
  "IMAGE_SOURCES=\"${CMAKE_CURRENT_LIST_DIR}\"")
add_dependencies(image_files make_image_files)
