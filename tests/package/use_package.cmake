# Builds and runs consumer/ outside the checkout, getting preflight in one WAY. It is given only the packages
# that its targets need.
cmake_minimum_required(VERSION 3.25)

if(WAY STREQUAL "pkg-config" AND NOT PKG_CONFIG)
  message("skipped: pkg-config is not installed")
  return()
endif()

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

execute_process(COMMAND mktemp -d -t "preflight package.XXXXXX" OUTPUT_VARIABLE work
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(source "${work}/preflight")
foreach(part CMakeLists.txt cmake include tools)
  file(COPY "${SOURCE_DIR}/${part}" DESTINATION "${source}")
endforeach()
file(COPY "${CMAKE_CURRENT_LIST_DIR}/consumer" DESTINATION "${work}")
set(examples "${SOURCE_DIR}/examples")
file(COPY "${examples}/tune_matvec.cu" "${examples}/example.hpp" DESTINATION "${work}/consumer")
set(settings --no-warn-unused-cli "-DCMAKE_CUDA_COMPILER=${NVCC}" "-DCUDAToolkit_ROOT=${TOOLKIT}")
set(hidden doctest benchmark nlohmann_json)
list(TRANSFORM hidden REPLACE ".+" "-DCMAKE_DISABLE_FIND_PACKAGE_\\0=ON")

if(WAY MATCHES "find_package|pkg-config")
  run("${CMAKE_COMMAND}" -S "${source}" -B "${work}/library" ${settings} ${hidden} -DBUILD_TESTING=OFF)
  run("${CMAKE_COMMAND}" --install "${work}/library" --prefix "${work}/installed")
  # The package must not depend on where it came from, or on where it was put.
  file(REMOVE_RECURSE "${source}" "${work}/library")
  file(RENAME "${work}/installed" "${work}/moved")
elseif(WAY STREQUAL "FetchContent")
  set(git git -C "${source}" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false)
  run(${git} init -q -b main)
  run(${git} add .)
  run(${git} commit -q -m "Add preflight")
endif()

if(WAY STREQUAL "pkg-config")
  set(ENV{PKG_CONFIG_PATH} "${work}/moved/share/pkgconfig")
  run("${PKG_CONFIG}" --exact-version=${VERSION} preflight)
  execute_process(COMMAND "${PKG_CONFIG}" --cflags preflight OUTPUT_VARIABLE flags COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(flags UNIX_COMMAND "${flags}")
  run("${NVCC}" -std=c++17 ${flags} -c "${work}/consumer/main.cu" -o "${work}/main.o")
  file(REMOVE_RECURSE "${work}")
  return()
endif()

if(WAY STREQUAL "find_package")
  # nvcc compiles the engines here, and must have no warning about them.
  list(APPEND settings -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON "-Dbenchmark_DIR=${BENCHMARK_DIR}"
    "-Dnlohmann_json_DIR=${JSON_DIR}" -DPREFLIGHT_ENGINE_FLAGS=-O0)
else()
  list(APPEND settings ${hidden})
endif()
run("${CMAKE_COMMAND}" -S "${work}/consumer" -B "${work}/build" ${settings} -DWAY=${WAY}
  "-DPREFLIGHT_SOURCE=${source}" "-DCMAKE_PREFIX_PATH=${work}/moved" -DCMAKE_CUDA_ARCHITECTURES=75)
run("${CMAKE_COMMAND}" --build "${work}/build" --parallel 3)
run("${work}/build/consumer")
if(WAY STREQUAL "find_package")
  # With no GPU, it says so and exits 77.
  execute_process(COMMAND "${work}/build/tune_matvec" WORKING_DIRECTORY "${work}" RESULT_VARIABLE result)
  if((NOT result EQUAL 77 OR NOT "$ENV{PREFLIGHT_REQUIRE_GPU}" MATCHES "^0?$") AND NOT (result EQUAL 0 AND EXISTS "${work}/gemv.json"))
    message(FATAL_ERROR "tune_matvec ended with ${result}.")
  endif()
endif()
file(REMOVE_RECURSE "${work}")
