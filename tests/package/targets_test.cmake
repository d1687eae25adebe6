# Builds targets/ against the package, installed from SOURCE_DIR. Takes WORK, GENERATOR, CXX and TOOLKIT too.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/../support/expect.cmake")

file(REMOVE_RECURSE "${WORK}")
set(build "${WORK}/my build")
set(settings -G "${GENERATOR}" "-DCMAKE_CXX_COMPILER=${CXX}" "-DCUDAToolkit_ROOT=${TOOLKIT}")
expect(PASSES -S "${SOURCE_DIR}" -B "${WORK}/library" ${settings} -DBUILD_TESTING=OFF NEVER Downloading)
expect(PASSES --install "${WORK}/library" --prefix "${WORK}/prefix")

# configure(<times that the engine is compiled> <argument>...). Sets `commands` to those that compile it.
function(configure times)
  expect(PASSES -S "${CMAKE_CURRENT_LIST_DIR}/targets" -B "${build}" ${settings} "-DCMAKE_PREFIX_PATH=${WORK}/prefix"
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CONFIGURATION_TYPES=Debug -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DOF_ONE_TARGET=
    -DCMAKE_CXX_FLAGS= ${ARGN})
  file(STRINGS "${build}/compile_commands.json" commands REGEX "\"command\".*preflight-engine/dry_run")
  list(LENGTH commands found)
  if(NOT found EQUAL times)
    message(FATAL_ERROR "With \"${ARGN}\" the engine is compiled ${found} times, and not ${times}.")
  endif()
  set(commands "${commands}" PARENT_SCOPE)
endfunction()

configure(1)
if(NOT commands MATCHES " -fexceptions -fno-lto -O2 ")
  message(FATAL_ERROR "A debug build does not optimise the engine: ${commands}")
endif()
# Each of the five libraries has its own, and the programs, which find the package again, still share one.
configure(6 -DOF_ONE_TARGET=_GLIBCXX_DEBUG SAYS "only part of this project has _GLIBCXX_DEBUG")
configure(7 -DPREFLIGHT_SHARE_ENGINES=OFF)
configure(1 -DPREFLIGHT_SHARE_ENGINES=ON -DCMAKE_CXX_FLAGS=-D_GLIBCXX_USE_CXX11_ABI=0 "-DPREFLIGHT_ENGINE_FLAGS=-w -g0")

# Each program runs as soon as it is linked.
expect(PASSES --build "${build}" --config Debug --parallel 3)
expect(FAILS --build "${build}" --config Debug --target with_other_abi SAYS "undefined.*set_preflight_share_engines_off")

expect(PASSES --install "${build}" --config Debug --prefix "${WORK}/calls")
expect(PASSES -E cat "${WORK}/calls/share/calls.cmake" SAYS "LINK_ONLY:preflight::dry_run" NEVER engine)
