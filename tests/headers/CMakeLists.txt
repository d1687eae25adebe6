# Each header compiles alone. Those of the core need only the host compiler.
file(GLOB_RECURSE headers RELATIVE "${PROJECT_SOURCE_DIR}/include" CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*")
list(REMOVE_ITEM headers preflight/benchmark.hpp preflight/dry_run.hpp preflight/tune.hpp)  # tests/package has these
list(REMOVE_ITEM headers preflight/product_tuner.cuh)  # an example includes it first
list(REMOVE_ITEM headers preflight/dry_run/engine.hpp preflight/tune/engine.hpp)  # each has a target
set(device_headers ${headers})
list(FILTER device_headers INCLUDE REGEX "matvec.*\\.cuh$")
list(REMOVE_ITEM headers ${device_headers})
include(include_chains.cmake)
write_include_chains(sources cpp ${headers})
write_include_chains(sources cu ${device_headers})
add_library(each_header OBJECT ${sources})
target_compile_options(each_header PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_link_libraries(each_header PRIVATE preflight::preflight benchmark::benchmark nlohmann_json::nlohmann_json
  device_syntax_only preflight_warnings)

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

add_test(NAME layers COMMAND "${CMAKE_COMMAND}" "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake")

add_library(with_pytorch_flags OBJECT pytorch_flags.cu)
target_link_libraries(with_pytorch_flags PRIVATE preflight::preflight device_syntax_only preflight_warnings)
target_compile_definitions(with_pytorch_flags PRIVATE __CUDA_NO_HALF_OPERATORS__ __CUDA_NO_HALF_CONVERSIONS__
  __CUDA_NO_BFLOAT16_CONVERSIONS__ __CUDA_NO_HALF2_OPERATORS__)
target_compile_options(with_pytorch_flags PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--expt-relaxed-constexpr>)
add_dependencies(cpu_tests with_pytorch_flags)

# A file may hold a library, though it cannot load one, without exceptions.
file(CONFIGURE OUTPUT nvrtc.cpp CONTENT "#include <preflight/nvrtc.hpp>\n")
add_library(library_without_exceptions OBJECT "${CMAKE_CURRENT_BINARY_DIR}/nvrtc.cpp")
target_link_libraries(library_without_exceptions PRIVATE preflight::preflight preflight_warnings)
target_compile_options(library_without_exceptions PRIVATE -fno-exceptions)

# expect_refused_setting(<name> <header> <macro> <text>): the first error is ours.
function(expect_refused_setting name header macro text)
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE toolkit)
  add_test(NAME compile_fail.${name} COMMAND "${CMAKE_CXX_COMPILER}" -std=c++17 -E -M -MF /dev/null -Wfatal-errors -D${macro}
    "-I${PROJECT_SOURCE_DIR}/include" ${toolkit} -x c++ "${PROJECT_SOURCE_DIR}/include/preflight/${header}")
  set_tests_properties(compile_fail.${name} PROPERTIES LABELS compile_fail PASS_REGULAR_EXPRESSION "error: [^\n]*${text}")
endfunction()
expect_refused_setting(msvc preflight.cuh _MSC_VER=1940 "MSVC is not supported")
expect_refused_setting(matvec_on_sm_60 matvec.cuh __CUDA_ARCH__=600 "needs sm_70 or later")
