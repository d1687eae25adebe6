# What was written or built against a release must keep working. Each archive is that release, unchanged:
#   git archive <commit> README.md docs/*.md examples include tests/support/image_kernels.cu | xz -9
set(released "${CMAKE_CURRENT_BINARY_DIR}/0.1.0")
if(NOT EXISTS "${released}")
  file(ARCHIVE_EXTRACT INPUT "${CMAKE_CURRENT_SOURCE_DIR}/0.1.0.tar.xz" DESTINATION "${released}")
endif()

# Its manual and examples, against today's headers. Optimising them would only slow the build.
string(REGEX REPLACE -O[13] -O0 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
string(REGEX REPLACE -O[13] -O0 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
preflight_add_code_blocks(released_code_in_docs "${released}")
file(GLOB examples "${released}/examples/*.cu" "${released}/examples/*.cpp")
foreach(example IN LISTS examples)
  get_filename_component(name "${example}" NAME_WE)
  preflight_add_program(released_${name} "${example}")
  add_test(NAME gpu.released.${name} COMMAND released_${name})
  set_tests_properties(gpu.released.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endforeach()
target_link_libraries(released_source_module PRIVATE nvrtc_alone)

# The same code, built with each version's headers. Unoptimised, so that the linker can mix their inline functions.
set(headers_old "${released}/include")
set(headers_new "${PROJECT_SOURCE_DIR}/include")
foreach(version old new)
  foreach(language cpp cu)
    add_library(part_${version}_${language} SHARED part.${language})
    target_include_directories(part_${version}_${language} PRIVATE "${headers_${version}}" ..)
    target_compile_definitions(part_${version}_${language} PRIVATE PART=${version}_part)
    target_link_libraries(part_${version}_${language} PRIVATE CUDA::toolkit preflight_warnings)
  endforeach()
  set_target_properties(part_${version}_cpp PROPERTIES CUDA_RUNTIME_LIBRARY None)
endforeach()

# The library that is linked first wins each symbol that both have.
foreach(order "old;new" "new;old")
  list(GET order 0 first)
  list(GET order 1 second)
  if(NOT TARGET both_on_fake)
    add_library(both_on_fake OBJECT both_test.cpp)
    target_compile_definitions(both_on_fake PRIVATE WITH_FAKE_CUDA)
    target_link_libraries(both_on_fake PRIVATE preflight::preflight preflight_warnings test_main)
  endif()
  preflight_add_test(${first}_beside_${second} $<TARGET_OBJECTS:both_on_fake>)
  target_link_libraries(test_${first}_beside_${second} PRIVATE part_${first}_cpp part_${second}_cpp)
  use_fake_cuda(test_${first}_beside_${second})
  preflight_add_gpu_test(${first}_beside_${second} both_test.cpp)
  target_link_libraries(test_gpu_${first}_beside_${second} PRIVATE part_${first}_cu part_${second}_cu)
  set_tests_properties(${first}_beside_${second} gpu.${first}_beside_${second} PROPERTIES ENVIRONMENT PREFLIGHT_CHECK=1)
endforeach()

add_test(NAME released_symbols COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOLD=$<TARGET_OBJECTS:part_old_cpp>"
  "-DNEW=$<TARGET_OBJECTS:part_new_cpp>" -P "${CMAKE_CURRENT_SOURCE_DIR}/shared_symbols.cmake")
set_tests_properties(released_symbols PROPERTIES LABELS cpu)

# Its shared_span in a cubin and in PTX.
add_custom_target(released_images)
foreach(format cubin ptx)
  add_custom_command(OUTPUT kernels.${format}
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++17 -I "${headers_old}" -${format} -arch=sm_${own_architecture}
      "${released}/tests/support/image_kernels.cu" -o kernels.${format}
    VERBATIM)
  target_sources(released_images PRIVATE kernels.${format})
endforeach()
preflight_add_gpu_test(released_span span_test.cpp)
add_dependencies(test_gpu_released_span released_images)
target_compile_definitions(test_gpu_released_span PRIVATE "IMAGE_DIR=\"${CMAKE_CURRENT_BINARY_DIR}\"")

# Its descriptor records, through today's gate, which refuses the one mistake in that example.
add_test(NAME released_records COMMAND "${CMAKE_COMMAND}" "-DNVCC=${CUDAToolkit_NVCC_EXECUTABLE}"
  "-DRELEASED=${released}" "-DGATE=${program}" -P "${CMAKE_CURRENT_SOURCE_DIR}/records.cmake")
set_tests_properties(released_records PROPERTIES LABELS project)
