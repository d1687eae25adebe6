# Only preflight's own presets include this. It unpacks the packages that the tests need and the system lacks from the
# apt mirror into the build folder, which needs no root. What it cannot get is left to preflight_detail_require.

function(unpack_from_apt name package)
  find_package(${name} CONFIG QUIET)
  find_program(PREFLIGHT_APT_GET apt-get)
  if(${name}_FOUND OR NOT PREFLIGHT_APT_GET)
    return()
  endif()
  message(STATUS "Downloading ${package} with apt")

  # Private package lists, since the system's may be empty and only root can update them.
  set(private -qq -o "Dir::State::Lists=${apt_dir}/lists" -o "Dir::Cache=${apt_dir}/cache" -o Debug::NoLocking=1)
  file(MAKE_DIRECTORY "${apt_dir}/lists/partial" "${apt_dir}/cache" "${apt_dir}/${package}")
  execute_process(COMMAND "${PREFLIGHT_APT_GET}" ${private} update OUTPUT_QUIET ERROR_QUIET)

  # The shared library is a package of its own, whose name changes with the release.
  execute_process(COMMAND apt-cache ${private} -q=0 depends ${package} OUTPUT_VARIABLE depends ERROR_QUIET)
  string(REGEX MATCHALL "libbenchmark[0-9][^ \n]*" libraries "${depends}")

  execute_process(COMMAND "${PREFLIGHT_APT_GET}" ${private} download ${package} ${libraries}
    WORKING_DIRECTORY "${apt_dir}/${package}" RESULT_VARIABLE failed ERROR_VARIABLE why OUTPUT_QUIET)
  if(failed)
    message(STATUS "apt could not download ${package}: ${why}")
    return()
  endif()
  file(GLOB archives "${apt_dir}/${package}/*.deb")
  foreach(archive IN LISTS archives)
    execute_process(COMMAND dpkg-deb -x "${archive}" "${apt_dir}/root" COMMAND_ERROR_IS_FATAL ANY)
  endforeach()

  # The packages' CMake files take it that they are in /usr.
  file(GLOB_RECURSE configs "${apt_dir}/root/*Targets.cmake")
  foreach(config IN LISTS configs)
    file(READ "${config}" text)
    string(REPLACE [[set(_IMPORT_PREFIX "/usr")]] "set(_IMPORT_PREFIX \"${apt_dir}/root/usr\")" text "${text}")
    file(WRITE "${config}" "${text}")
  endforeach()
endfunction()

set(apt_dir "${CMAKE_BINARY_DIR}/_deps/apt")
list(APPEND CMAKE_PREFIX_PATH "${apt_dir}/root/usr")
unpack_from_apt(benchmark libbenchmark-dev)
unpack_from_apt(doctest doctest-dev)
unpack_from_apt(nlohmann_json nlohmann-json3-dev)
