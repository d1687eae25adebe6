include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/preflight")

install(DIRECTORY include/preflight DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
# As source: preflight_verify builds its program on demand.
install(DIRECTORY tools/verify DESTINATION "${package_dir}/tools")
install(TARGETS preflight EXPORT preflight-targets)
install(EXPORT preflight-targets NAMESPACE preflight:: DESTINATION "${package_dir}")

write_basic_package_version_file(preflight-config-version.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES
  cmake/preflight-config.cmake
  cmake/preflight_usage.cmake
  cmake/preflight_verify.cmake
  cmake/preflight_verify_objects.cmake
  "${PROJECT_BINARY_DIR}/preflight-config-version.cmake"
  DESTINATION "${package_dir}")
