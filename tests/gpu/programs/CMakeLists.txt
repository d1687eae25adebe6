function(add_part name kind source)
  add_library(${name} ${kind} ${source})
  target_link_libraries(${name} PRIVATE preflight::preflight preflight_warnings)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  # Unoptimised, so that inline functions stay out of line and the linker has to pick one of each.
  target_compile_options(${name} PRIVATE $<IF:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>,-Xcompiler=-O0,-O0>)
endfunction()

foreach(name no_exceptions old_ptx other_gpu per_thread_stream)
  add_part(part_${name} OBJECT ${name}.cu)
endforeach()
target_compile_options(part_no_exceptions PRIVATE
  $<IF:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>,-Xcompiler=-fno-exceptions,-fno-exceptions>)
target_compile_options(part_per_thread_stream PRIVATE
  $<IF:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>,--default-stream=per-thread,-DCUDA_API_PER_THREAD_DEFAULT_STREAM>)
set_target_properties(part_old_ptx PROPERTIES CUDA_ARCHITECTURES 75-virtual)
set_target_properties(part_other_gpu PROPERTIES CUDA_ARCHITECTURES ${other_architecture}-real)

foreach(number 1 2)
  add_part(plugin_${number} SHARED plugin.cu)
  target_compile_definitions(plugin_${number} PRIVATE PLUGIN=${number})
endforeach()

# The file without exceptions comes first, where the linker would prefer its functions.
preflight_add_gpu_test(mixed $<TARGET_OBJECTS:part_no_exceptions> mixed_test.cu host_only.cpp)
target_link_libraries(test_gpu_mixed PRIVATE part_old_ptx part_other_gpu part_per_thread_stream plugin_1 plugin_2)

preflight_add_program(test_gpu_destructor destructor_test.cu)
target_include_directories(test_gpu_destructor PRIVATE "${PROJECT_SOURCE_DIR}/tests")
add_gpu_run(destructor test_gpu_destructor "")

foreach(number 1 2)
  add_library(reloaded_${number} MODULE reloaded.cu)
  target_compile_definitions(reloaded_${number} PRIVATE NUMBER=${number})
endforeach()
preflight_add_gpu_test(reload reload_test.cpp)
add_dependencies(test_gpu_reload reloaded_1 reloaded_2)
target_link_libraries(test_gpu_reload PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(test_gpu_reload PRIVATE "RELOADED=\"$<TARGET_FILE:reloaded_1>\",\"$<TARGET_FILE:reloaded_2>\"")
set_target_properties(reloaded_1 reloaded_2 test_gpu_reload PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
