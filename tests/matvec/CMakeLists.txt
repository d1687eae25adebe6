preflight_optimise_only_for_gpu()

preflight_add_test(matvec refusal_test.cu tuning_test.cpp)
preflight_add_gpu_test(matvec_dense dense_test.cu dense_large_test.cu dense_use_test.cu)
preflight_add_gpu_test(matvec_stencil stencil_test.cu)
preflight_add_gpu_test(matvec_concurrency concurrency_test.cu)
preflight_add_gpu_test(matvec_tuner tuner_test.cu)
target_link_libraries(test_gpu_matvec_tuner PRIVATE preflight::tune)
add_gpu_run(matvec.fault test_gpu_matvec_dense "" --no-skip "-tc=alone: after a fault*")

preflight_optimise_kernels_only_for_gpu()

# The paths for older GPUs run on a newer one from their PTX.
string(REGEX MATCH "[0-9]+" built_for "${CMAKE_CUDA_ARCHITECTURES}")
foreach(older 75 80)
  if(built_for GREATER older)
    preflight_add_gpu_test(matvec_sm${older} stencil_test.cu concurrency_test.cu)
    set_target_properties(test_gpu_matvec_sm${older} PROPERTIES CUDA_ARCHITECTURES ${older})
  endif()
endforeach()

# The oldest and the newest architectures. Only the stencil has paths of its own between them.
set(architectures 75-real)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 120-real)
endif()
add_library(matvec_every_architecture OBJECT every_kernel.cu)
target_link_libraries(matvec_every_architecture PRIVATE preflight::preflight preflight_warnings)
set_target_properties(matvec_every_architecture PROPERTIES CUDA_ARCHITECTURES "${architectures}")

add_library(matvec_compiling_twins OBJECT mistakes.cu)
target_link_libraries(matvec_compiling_twins PRIVATE preflight::preflight device_syntax_only preflight_warnings)
preflight_add_compile_error(matvec_without_stream mistakes.cu FAIL_DENSE_STREAM "a product needs a stream")
preflight_add_compile_error(stencil_without_stream mistakes.cu FAIL_STENCIL_STREAM "a product needs a stream")
preflight_add_compile_error(matvec_with_a_grid mistakes.cu FAIL_DENSE_OPTION "takes only a stream")
preflight_add_compile_error(stencil_of_halves mistakes.cu FAIL_STENCIL_TYPE "takes float or double")
