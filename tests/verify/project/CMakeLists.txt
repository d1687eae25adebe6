function(add_gate_project_test name generator)
  list(JOIN ARGN "|" options)
  set(install_from "")
  if(NOT options MATCHES "PREFLIGHT_SOURCE")
    set(install_from "${PROJECT_BINARY_DIR}")
  endif()
  add_test(NAME verify.${name} COMMAND "${CMAKE_COMMAND}"
    "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}" "-DGENERATOR=${generator}" "-DPREFLIGHT_BUILD=${install_from}"
    "-DOPTIONS=${options}|-DCMAKE_CUDA_COMPILER=${CUDAToolkit_NVCC_EXECUTABLE}|-DCMAKE_POSITION_INDEPENDENT_CODE=ON"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/build_test.cmake")
  set_tests_properties(verify.${name} PROPERTIES LABELS project)
  find_program(PREFLIGHT_TOOL_FOR_${name} NAMES ${build_tools})
  if(NOT PREFLIGHT_TOOL_FOR_${name})
    set_tests_properties(verify.${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

set(build_tools make gmake)
add_gate_project_test(installed_make_release "Unix Makefiles"
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_CUDA_ARCHITECTURES=80-real -DKERNELS_TYPE=SHARED)

# These use the gate of this build.
preflight_detail_program_path()
set(build_tools ninja ninja-build)
add_gate_project_test(fetched_ninja_separable Ninja
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CUDA_ARCHITECTURES=90 -DKERNELS_TYPE=STATIC -DCMAKE_CUDA_SEPARABLE_COMPILATION=ON
  "-DPREFLIGHT_SOURCE=${PROJECT_SOURCE_DIR}" "-DPREFLIGHT_VERIFY_PROGRAM=${program}")

# The options of preflight_verify under each compiler cache, on code that has no descriptor.
foreach(cache ccache sccache)
  add_test(NAME verify.rules_with_${cache} COMMAND "${CMAKE_COMMAND}" -DCACHE=${cache}
    "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${cache}" "-DGENERATOR=${CMAKE_GENERATOR}" "-DPROGRAM=${program}"
    "-DNVCC=${CUDAToolkit_NVCC_EXECUTABLE}" -P "${CMAKE_CURRENT_SOURCE_DIR}/rules_test.cmake")
  set_tests_properties(verify.rules_with_${cache} PROPERTIES LABELS project SKIP_REGULAR_EXPRESSION "is not installed")
endforeach()

add_test(NAME verify.compiled_on_demand COMMAND "${CMAKE_COMMAND}" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/on_demand"
  "-DGENERATOR=${CMAKE_GENERATOR}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DNVCC=${CUDAToolkit_NVCC_EXECUTABLE}"
  -DVERSION=${PROJECT_VERSION} "-DJSON_DIR=${nlohmann_json_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/on_demand_test.cmake")
set_tests_properties(verify.compiled_on_demand PROPERTIES LABELS project)
