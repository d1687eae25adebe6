# What a user of the headers needs. Applied where the target is made or imported, and not exported,
# because it depends on the languages and the toolkit of the project that uses it.
function(preflight_add_usage_requirements target)
  # CMake rejects a CUDA feature in a project that never enables the language.
  target_compile_features(${target} INTERFACE "$<BUILD_INTERFACE:cxx_std_17>")
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if("CUDA" IN_LIST languages)
    target_compile_features(${target} INTERFACE "$<BUILD_INTERFACE:cuda_std_17>")
  endif()

  # CMake links the runtime that a CUDA target chose. Only a host-only program needs one named.
  target_link_libraries(${target} INTERFACE "$<BUILD_INTERFACE:CUDA::toolkit>")
  set(runtime "$<UPPER_CASE:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>")
  target_link_libraries(${target} INTERFACE
    "$<BUILD_INTERFACE:$<$<STREQUAL:${runtime},SHARED>:CUDA::cudart>>"
    "$<BUILD_INTERFACE:$<$<IN_LIST:${runtime},$<SEMICOLON>STATIC>:CUDA::cudart_static>>")
endfunction()
