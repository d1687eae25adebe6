find_program(PREFLIGHT_PYTHON NAMES python3 python)
if(NOT TARGET preflight_run OR NOT PREFLIGHT_PYTHON)
  add_test(NAME run COMMAND sh -c "echo skipped: no CUPTI or no Python && exit 77")
  set_tests_properties(run PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()
# On the fake driver alone, the library's speed does not count.
if("$ENV{PREFLIGHT_GPU_TESTS_CANNOT_RUN}")
  target_compile_options(preflight_run PRIVATE -O0)
endif()
set(environment "PREFLIGHT_RUN=$<TARGET_FILE:preflight-run>" PYTHONDONTWRITEBYTECODE=1)

# The fake is named as the driver, and a link names it as CUPTI, whose symbols have its name as their version.
set(cupti_name "libcupti.so.${CUDAToolkit_VERSION_MAJOR}")
set(fakes "${CMAKE_CURRENT_BINARY_DIR}/fakes")
file(CONFIGURE OUTPUT versions.map CONTENT "${cupti_name} { global: cupti*; };")
file(MAKE_DIRECTORY "${fakes}")
file(CREATE_LINK libcuda.so.1 "${fakes}/${cupti_name}" SYMBOLIC)
set_target_properties(fake_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(fake_cuda_and_cupti SHARED fake/cuda_and_cupti.cpp)
target_link_libraries(fake_cuda_and_cupti PRIVATE fake_cuda ${CMAKE_DL_LIBS} PUBLIC CUDA::toolkit preflight_warnings)
target_include_directories(fake_cuda_and_cupti PUBLIC .. "${PROJECT_SOURCE_DIR}/include")
target_include_directories(fake_cuda_and_cupti SYSTEM PUBLIC "${PREFLIGHT_CUPTI_INCLUDE_DIR}")
target_compile_options(fake_cuda_and_cupti PUBLIC -O0)
target_link_options(fake_cuda_and_cupti PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map")
set_target_properties(fake_cuda_and_cupti PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${fakes}")

add_executable(watched_on_fake fake/program.cpp)
target_link_libraries(watched_on_fake PRIVATE fake_cuda_and_cupti)
target_compile_options(watched_on_fake PRIVATE -g)

add_library(fake_python_binding MODULE fake/python_binding.cpp)
target_link_libraries(fake_python_binding PRIVATE fake_cuda_and_cupti)
set_target_properties(fake_python_binding PROPERTIES OUTPUT_NAME c10_cuda)

set(on_fake "${environment};LD_LIBRARY_PATH=${fakes};CMAKE=${CMAKE_COMMAND};BUILD_DIR=${PROJECT_BINARY_DIR}")
add_test(NAME run COMMAND "${PREFLIGHT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/fake_test.py")
set_tests_properties(run PROPERTIES LABELS project ENVIRONMENT "${on_fake};PROGRAM=$<TARGET_FILE:watched_on_fake>")
foreach(group Hooks Interpreters Wheel)
  add_test(NAME run.python.${group} COMMAND "${PREFLIGHT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/python_test.py" ${group})
  set_tests_properties(run.python.${group} PROPERTIES LABELS project SKIP_RETURN_CODE 77 ENVIRONMENT
    "${on_fake};FAKE_BINDING=$<TARGET_FILE:fake_python_binding>;NVCC=${CUDAToolkit_NVCC_EXECUTABLE}")
endforeach()

add_test(NAME run.no_driver COMMAND sh -c "ldconfig -p | grep -q libcuda.so.1 && exit 77; \"$0\" -- true 2>&1 | grep 'no NVIDIA driver'"
  $<TARGET_FILE:preflight-run>)
set_tests_properties(run.no_driver PROPERTIES LABELS project SKIP_RETURN_CODE 77)

# preflight's own tests and examples that launch nothing wrong. Each group compiles its programs only if it has a GPU.
set(own_tests test_gpu_contexts test_gpu_graph test_gpu_shapes test_gpu_spans test_gpu_spans_debug test_gpu_nvrtc test_gpu_library
  test_gpu_configure test_gpu_streams test_gpu_matvec_dense test_gpu_matvec_stencil conjugate_gradient fallback first_launch prepared_launch
  source_module static_shared_blocks)
list(TRANSFORM own_tests REPLACE ".+" "$<TARGET_FILE:\\0>")
list(JOIN own_tests "|" own_tests)
foreach(group Mistakes Faults Guards Builds Libraries OwnTests)
  add_test(NAME gpu.run.${group} COMMAND "${PREFLIGHT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/gpu_test.py" ${group})
  set_tests_properties(gpu.run.${group} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 ENVIRONMENT
    "${environment};NVCC=${CUDAToolkit_NVCC_EXECUTABLE};CUDART_DIR=${CUDAToolkit_LIBRARY_DIR};OWN_TESTS=${own_tests}")
endforeach()
foreach(group CuPy CuPyFaults Extension JAX Numba PyCUDA PyTorch Triton)
  add_test(NAME gpu.run.${group} COMMAND "${PREFLIGHT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/gpu_python_test.py" ${group})
  set_tests_properties(gpu.run.${group} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endforeach()
preflight_tests_that_fault(gpu.run.Mistakes gpu.run.Faults gpu.run.Builds gpu.run.CuPyFaults)
