# What a user of the headers needs. Applied where the target is made or imported, and not exported,
# because it depends on the languages and the toolkit of the project that uses it.
function(preflight_add_usage_requirements target)
  # CMake rejects a feature of a language that the using directory has not enabled.
  target_compile_features(${target} INTERFACE
    "$<BUILD_INTERFACE:$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>>"
    "$<BUILD_INTERFACE:$<$<BOOL:$<CUDA_COMPILER_ID>>:cuda_std_17>>")

  # CMake links the runtime that a CUDA target chose. Only a host-only program needs one named.
  target_link_libraries(${target} INTERFACE "$<BUILD_INTERFACE:CUDA::toolkit>")
  set(runtime "$<UPPER_CASE:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>")
  target_link_libraries(${target} INTERFACE
    "$<BUILD_INTERFACE:$<$<STREQUAL:${runtime},SHARED>:CUDA::cudart>>"
    "$<BUILD_INTERFACE:$<$<IN_LIST:${runtime},$<SEMICOLON>STATIC>:CUDA::cudart_static>>")
endfunction()
