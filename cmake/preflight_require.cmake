# Finds a package. One that is not installed is unpacked from the system's apt mirror
# into the build folder, which needs no root; failing that, it is built from its git repository.

function(preflight_detail_unpack_from_apt package)
  set(apt_dir "${CMAKE_BINARY_DIR}/_deps/apt")
  set(apt_prefix "${apt_dir}/root/usr")
  find_program(PREFLIGHT_APT_GET apt-get)
  if(NOT PREFLIGHT_APT_GET)
    return()
  endif()
  message(STATUS "Downloading ${package} with apt")

  # Private package lists, since the system's may be empty and only root can update them.
  set(private -qq -o "Dir::State::Lists=${apt_dir}/lists" -o "Dir::Cache=${apt_dir}/cache"
    -o Debug::NoLocking=1)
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
  file(GLOB_RECURSE configs "${apt_prefix}/*Targets.cmake")
  foreach(config IN LISTS configs)
    file(READ "${config}" text)
    string(REPLACE [[set(_IMPORT_PREFIX "/usr")]] "set(_IMPORT_PREFIX \"${apt_prefix}\")" text "${text}")
    file(WRITE "${config}" "${text}")
  endforeach()
endfunction()

macro(preflight_detail_find_or_unpack name apt_package)
  find_package(${name} CONFIG QUIET PATHS "${CMAKE_BINARY_DIR}/_deps/apt/root/usr")
  if(NOT ${name}_FOUND)
    preflight_detail_unpack_from_apt(${apt_package})
    find_package(${name} CONFIG QUIET PATHS "${CMAKE_BINARY_DIR}/_deps/apt/root/usr")
  endif()
endmacro()

macro(preflight_detail_require name apt_package repository tag)
  preflight_detail_find_or_unpack(${name} ${apt_package})
  if(NOT ${name}_FOUND)
    message(STATUS "Fetching ${name} from ${repository}")
    include(FetchContent)
    FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM)
    FetchContent_MakeAvailable(${name})
  endif()
endmacro()
