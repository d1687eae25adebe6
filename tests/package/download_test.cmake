# A project that links preflight::tune and has no nlohmann/json. Takes SOURCE_DIR, WORK, GENERATOR and TOOLKIT.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/../support/expect.cmake")

file(REMOVE_RECURSE "${WORK}")
file(WRITE "${WORK}/user/CMakeLists.txt" "cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)
add_subdirectory([[${SOURCE_DIR}]] preflight)
add_library(tuned INTERFACE)
target_link_libraries(tuned INTERFACE preflight::tune)
# An installed copy must not be found.
foreach(place CMAKE_PATH CMAKE_ENVIRONMENT_PATH CMAKE_SYSTEM_PATH SYSTEM_ENVIRONMENT_PATH PACKAGE_ROOT_PATH PACKAGE_REGISTRY)
  set(CMAKE_FIND_USE_\${place} OFF)
endforeach()
")

# Sets `sha256` to that of a release with this CMake code.
function(write_release code)
  file(WRITE "${WORK}/json/CMakeLists.txt" "cmake_minimum_required(VERSION 3.25)\nproject(json NONE)\n${code}\n")
  expect(PASSES -E chdir "${WORK}" "${CMAKE_COMMAND}" -E tar cJf json.tar.xz json)
  file(SHA256 "${WORK}/json.tar.xz" sha256)
  set(sha256 ${sha256} PARENT_SCOPE)
endfunction()

set(configure -S "${WORK}/user" -B "${WORK}/my build" -G "${GENERATOR}" "-DCUDAToolkit_ROOT=${TOOLKIT}"
  "-DPREFLIGHT_NLOHMANN_JSON_URL=file://${WORK}/json.tar.xz")

# Ours is the only error. CMake breaks its lines at any space.
function(expect_failure reason)
  set(words "preflight::tune needs the package nlohmann_json.*${reason}.*nlohmann-json3-dev.*PREFLIGHT_NLOHMANN_JSON_URL")
  string(REPLACE " " "[ \n]+" words "${words}")
  expect(FAILS ${configure} ${ARGN} SAYS "${words}" NEVER "CMake Error.*CMake Error")
endfunction()

expect_failure("the download failed")
write_release("message(FATAL_ERROR broken)")
expect_failure("has the SHA-256 ${sha256}, and not 42f6")
expect_failure("did not build" -DPREFLIGHT_NLOHMANN_JSON_SHA256=${sha256})

write_release("add_library(nlohmann_json INTERFACE)
install(TARGETS nlohmann_json EXPORT nlohmann_jsonConfig)
install(EXPORT nlohmann_jsonConfig NAMESPACE nlohmann_json:: DESTINATION share/cmake/nlohmann_json)")
expect_failure("downloads are turned off" -DPREFLIGHT_NLOHMANN_JSON_SHA256=${sha256} -DFETCHCONTENT_FULLY_DISCONNECTED=ON)
expect(PASSES ${configure} -DFETCHCONTENT_FULLY_DISCONNECTED=OFF SAYS "Downloading nlohmann_json")
expect(PASSES ${configure} NEVER Downloading)
