# preflight-run, and the library that it has the driver load into the program. The default build of a project that
# only includes preflight leaves them out.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(only_on_request EXCLUDE_FROM_ALL)
endif()

# Only this toolkit's CUPTI will do, unless the user names another. It lies beside the rest, or in extras/.
set(cupti_hints ${CUDAToolkit_INCLUDE_DIRS} "${CUDAToolkit_BIN_DIR}")
list(TRANSFORM cupti_hints APPEND /..)
find_path(PREFLIGHT_CUPTI_INCLUDE_DIR cupti.h HINTS ${cupti_hints} PATH_SUFFIXES include extras/CUPTI/include NO_DEFAULT_PATH)
find_library(PREFLIGHT_CUPTI_LIBRARY cupti HINTS "${CUDAToolkit_LIBRARY_DIR}" ${cupti_hints}
  PATH_SUFFIXES lib64 lib extras/CUPTI/lib64 NO_DEFAULT_PATH)
if(NOT PREFLIGHT_CUPTI_INCLUDE_DIR OR NOT PREFLIGHT_CUPTI_LIBRARY)
  add_custom_target(preflight-run
    COMMAND "${CMAKE_COMMAND}" -E echo "preflight-run needs CUPTI, which this CUDA Toolkit lacks. Install it (cuda-cupti-dev),"
      "or set PREFLIGHT_CUPTI_INCLUDE_DIR and PREFLIGHT_CUPTI_LIBRARY, and configure again."
    COMMAND "${CMAKE_COMMAND}" -E false VERBATIM)
  return()
endif()

add_library(preflight_run MODULE ${only_on_request} inject/call_stacks.cpp inject/checks.cpp inject/copy_handlers.cpp
  inject/cudart_stand_in.cpp inject/engine.cpp inject/guards.cpp inject/images.cpp inject/injection.cpp
  inject/journals.cpp inject/kernels.cpp inject/launch_handlers.cpp inject/launch_tracker.cpp inject/pools.cpp
  inject/pytorch_allocator.cpp inject/recorder.cpp inject/short_grids.cpp inject/subscription.cpp inject/tensor_maps.cpp
  inject/value_uses.cpp inject/python/arguments.cpp inject/python/call.cpp inject/python/declarations.cpp inject/python/interpreter.cpp
  inject/python/types.cpp)
add_executable(preflight-run ${only_on_request} launcher/call_sites.cpp launcher/collector.cpp launcher/command_line.cpp
  launcher/main.cpp launcher/processes.cpp launcher/supervisor.cpp launcher/suppressions.cpp report/html.cpp
  report/json.cpp report/sarif.cpp report/summary.cpp)

# Each file would parse the same headers again, which is most of its time. Files with a private name in common lie in
# different groups.
set_source_files_properties(inject/engine.cpp inject/guards.cpp inject/short_grids.cpp PROPERTIES UNITY_GROUP engine)
set_source_files_properties(inject/call_stacks.cpp inject/checks.cpp inject/copy_handlers.cpp inject/images.cpp
  inject/injection.cpp inject/journals.cpp inject/kernels.cpp inject/launch_handlers.cpp inject/launch_tracker.cpp
  inject/recorder.cpp inject/subscription.cpp inject/tensor_maps.cpp PROPERTIES UNITY_GROUP calls)
set_source_files_properties(inject/pools.cpp inject/pytorch_allocator.cpp inject/value_uses.cpp inject/python/arguments.cpp
  inject/python/call.cpp inject/python/declarations.cpp inject/python/interpreter.cpp inject/python/types.cpp
  PROPERTIES UNITY_GROUP frameworks)
set_target_properties(preflight_run PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# The Python package lies beside the library.
set(library_dir "${CMAKE_INSTALL_LIBDIR}/preflight")
# Unlike file(RELATIVE_PATH), this takes an including project's relative install prefix.
set(library_from_program "${CMAKE_INSTALL_FULL_LIBDIR}/preflight")
cmake_path(RELATIVE_PATH library_from_program BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}")
target_compile_definitions(preflight-run PRIVATE "PREFLIGHT_INSTALLED_LIBRARY_DIR=\"${library_from_program}\"")
set(package "${PROJECT_SOURCE_DIR}/tools/python/preflight_cuda")
add_custom_target(preflight_python
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${package}" "$<TARGET_FILE_DIR:preflight_run>" VERBATIM)
add_dependencies(preflight-run preflight_run preflight_python)

foreach(target preflight_run preflight-run)
  target_include_directories(${target} PRIVATE .. ../../include)
  target_include_directories(${target} SYSTEM PRIVATE "${PREFLIGHT_CUPTI_INCLUDE_DIR}")
  target_link_libraries(${target} PRIVATE CUDA::toolkit ${CMAKE_DL_LIBS} $<TARGET_NAME_IF_EXISTS:preflight_warnings>)
  target_compile_features(${target} PRIVATE cxx_std_17)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endforeach()
target_compile_options(preflight-run PRIVATE -O0)  # it only waits and prints

# The library runs at every launch, so it is optimised whatever the build type. It is loaded into
# programs that were built otherwise, so it has no sanitizer, and brings its own C++ library:
# Python's environments often have an older one.
target_compile_definitions(preflight_run PRIVATE PREFLIGHT_DETAIL_OPTIMISE_ALL)
target_compile_options(preflight_run PRIVATE -O2 -fno-sanitize=all)
target_link_options(preflight_run PRIVATE -fno-sanitize=all "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/inject/exports.map" LINKER:-z,defs)
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.a OUTPUT_VARIABLE archive
  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(IS_ABSOLUTE "${archive}")
  target_link_options(preflight_run PRIVATE -static-libstdc++ -static-libgcc)
endif()
target_link_libraries(preflight_run PRIVATE -pthread)
# Where it looks for CUPTI at run time, if the process brings none.
get_filename_component(cupti_dir "${PREFLIGHT_CUPTI_LIBRARY}" DIRECTORY)
set_target_properties(preflight_run PROPERTIES INSTALL_RPATH "${cupti_dir}" BUILD_WITH_INSTALL_RPATH ON)

if(SKBUILD)
  # scikit-build-core copies the package itself.
  install(TARGETS preflight-run preflight_run DESTINATION preflight_cuda COMPONENT wheel)
elseif(PREFLIGHT_INSTALL)
  # OPTIONAL, since the headers can be installed with no build.
  install(TARGETS preflight-run preflight_run OPTIONAL LIBRARY DESTINATION "${library_dir}")
  install(DIRECTORY "${package}/" DESTINATION "${library_dir}" PATTERN __pycache__ EXCLUDE)
endif()
