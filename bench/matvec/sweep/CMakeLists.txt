preflight_add_program(tile_sweep main.cpp no_gpu.cpp variants.cu)
target_link_libraries(tile_sweep PRIVATE matvec_bench_support preflight::tune)

add_custom_target(run_tile_sweep COMMAND tile_sweep USES_TERMINAL)

add_test(NAME tile_sweep.no_gpu
  COMMAND "${CMAKE_COMMAND}" "-DSWEEP=$<TARGET_FILE:tile_sweep>"
    "-DBUILT_BY=${CMAKE_CUDA_COMPILER_ID} $<JOIN:${CMAKE_CUDA_ARCHITECTURES}, > "
    -P "${CMAKE_CURRENT_SOURCE_DIR}/no_gpu_test.cmake")
set_tests_properties(tile_sweep.no_gpu PROPERTIES LABELS bench)
