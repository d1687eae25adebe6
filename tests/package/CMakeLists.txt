find_program(PKG_CONFIG NAMES pkg-config pkgconf)

foreach(way find_package add_subdirectory FetchContent pkg-config)
  add_test(NAME package.${way} COMMAND "${CMAKE_COMMAND}" -DWAY=${way} "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}"
    "-DNVCC=${CUDAToolkit_NVCC_EXECUTABLE}" "-DTOOLKIT=${CUDAToolkit_BIN_DIR}/.." "-DPKG_CONFIG=${PKG_CONFIG}"
    "-DBENCHMARK_DIR=${benchmark_DIR}" "-DJSON_DIR=${nlohmann_json_DIR}"
    -DVERSION=${PROJECT_VERSION} -P "${CMAKE_CURRENT_SOURCE_DIR}/use_package.cmake")
  set_tests_properties(package.${way} PROPERTIES LABELS project SKIP_REGULAR_EXPRESSION "^skipped: ")
endforeach()

foreach(name download targets)
  add_test(NAME package.${name} COMMAND "${CMAKE_COMMAND}" "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}"
    "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}" "-DGENERATOR=${CMAKE_GENERATOR}" "-DCXX=${CMAKE_CXX_COMPILER}"
    "-DTOOLKIT=${CUDAToolkit_BIN_DIR}/.." -P "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.cmake")
  set_tests_properties(package.${name} PROPERTIES LABELS project)
endforeach()
# A fresh build has no record of what is slow, and CTest starts these first.
set_tests_properties(package.find_package package.add_subdirectory package.targets PROPERTIES COST 30)
