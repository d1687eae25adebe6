# Projects that have no gate to use, and so compile it. Takes WORK, GENERATOR, SOURCE, VERSION, NVCC and JSON_DIR.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/../../support/expect.cmake")

set(project "${WORK}/my project")
set(prefix "${WORK}/my prefix")
set(settings -G "${GENERATOR}" "-DCMAKE_CUDA_COMPILER=${NVCC}" -DCMAKE_CUDA_ARCHITECTURES=90 "-Dnlohmann_json_DIR=${JSON_DIR}")
file(REMOVE_RECURSE "${WORK}")
file(WRITE "${project}/kernels.cu" "__global__ void fill(float* p) { *p = 1; }\n")
file(WRITE "${project}/CMakeLists.txt" [[
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CUDA)
if(PREFLIGHT_SOURCE)
  add_subdirectory("${PREFLIGHT_SOURCE}" preflight)
else()
  find_package(preflight REQUIRED)
endif()
add_library(kernels STATIC kernels.cu)
preflight_verify(kernels ${RULES})
]])

# A cross build takes neither its own compiler nor its flags for the gate. The commands are only printed.
set(build "${WORK}/cross")
find_program(compiler c++ REQUIRED)
cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
file(CREATE_LINK "${compiler}" "${WORK}/target-c++" SYMBOLIC)
expect(PASSES -S "${project}" -B "${build}" ${settings} "-DPREFLIGHT_SOURCE=${SOURCE}"
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=${processor}
  "-DCMAKE_CXX_COMPILER=${WORK}/target-c++" -DCMAKE_CXX_FLAGS=-DFOR_TARGET -DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON)
if(GENERATOR MATCHES "Ninja")
  set(print_commands -- -t commands preflight-verify)
else()
  set(print_commands --target preflight-verify -- -n)
endif()
expect(PASSES --build "${build}" ${print_commands} SAYS "verify/main.cpp" NEVER "target-c|FOR_TARGET")

# An install with no build, over an earlier release's program. The project enables no C++ compiler.
set(build "${WORK}/my build")
function(install_mock_program version)
  file(WRITE "${prefix}/bin/preflight-verify" "#!/bin/sh\necho 'preflight-verify ${version}'\n")
  file(CHMOD "${prefix}/bin/preflight-verify" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endfunction()
install_mock_program(0.0.1)
expect(PASSES -S "${SOURCE}" -B "${WORK}/library" ${settings} -DBUILD_TESTING=OFF)
expect(PASSES --install "${WORK}/library" --prefix "${prefix}")
expect(PASSES -S "${project}" -B "${build}" ${settings} "-DCMAKE_PREFIX_PATH=${prefix}" SAYS "compiles its own")
expect(PASSES --build "${build}" --parallel 4 SAYS "Building preflight-verify" "1 checked, 0 with findings")

expect(PASSES -E env "${build}/preflight-gate/preflight-verify" "@${build}/preflight-gate/kernels.args" --json "${project}/base.json")

# A program without JSON serves until there is a baseline. Then only the source that reads JSON is compiled again.
install_mock_program("${VERSION} (without --baseline)")
expect(PASSES "${build}" NEVER "compiles its own")
file(WRITE "${WORK}/rules.cmake" "set(RULES BASELINE base.json CACHE STRING \"\")")
expect(PASSES -S "${project}" -B "${build}" -C "${WORK}/rules.cmake" SAYS "compiles its own")
expect(PASSES --build "${build}" SAYS "baseline.cpp" "1 checked" NEVER "main.cpp|preflight:")
