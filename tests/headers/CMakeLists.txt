# Each header compiles alone. Those of the core need only the host compiler.
file(GLOB_RECURSE headers RELATIVE "${PROJECT_SOURCE_DIR}/include" CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*")
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER "${header}" name)
  if(header MATCHES "matvec.*\\.cuh$")
    set(source "${name}.cu")
  else()
    set(source "${name}.cpp")
  endif()
  file(CONFIGURE OUTPUT "${source}" CONTENT "#include <${header}>\n")
  list(APPEND sources "${CMAKE_CURRENT_BINARY_DIR}/${source}")
endforeach()
add_library(each_header OBJECT ${sources})
target_link_libraries(each_header PRIVATE preflight::preflight preflight_warnings)

# One real launch in each dialect, and from the single file.
foreach(name cpp20 no_exceptions single_file)
  add_library(launch_in_${name} OBJECT launch.cu)
  target_link_libraries(launch_in_${name} PRIVATE preflight_warnings)
  add_dependencies(cpu_tests launch_in_${name})
endforeach()
target_link_libraries(launch_in_cpp20 PRIVATE preflight::preflight)
set_target_properties(launch_in_cpp20 PROPERTIES CUDA_STANDARD 20)
target_link_libraries(launch_in_no_exceptions PRIVATE preflight::preflight)
target_compile_options(launch_in_no_exceptions PRIVATE
  $<IF:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>,-Xcompiler=-fno-exceptions,-fno-exceptions>)
target_compile_definitions(launch_in_single_file PRIVATE "PREFLIGHT_HEADER=\"${PREFLIGHT_SINGLE_FILE}\"")
add_dependencies(launch_in_single_file preflight_single_file)

add_test(NAME span_code COMMAND "${CMAKE_COMMAND}" "-DNVCC=${CUDAToolkit_NVCC_EXECUTABLE}"
  "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include" -P "${CMAKE_CURRENT_SOURCE_DIR}/span_code.cmake")
