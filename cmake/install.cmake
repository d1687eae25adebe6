include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/preflight")

install(DIRECTORY include/preflight DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
# preflight_verify compiles these where the installed program is missing or does not run.
install(DIRECTORY tools/common tools/verify DESTINATION "${package_dir}/tools")
install(TARGETS preflight preflight_dry_run preflight_tune preflight_benchmark EXPORT preflight-targets)
install(EXPORT preflight-targets NAMESPACE preflight:: DESTINATION "${package_dir}")

write_basic_package_version_file(preflight-config-version.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES
  cmake/preflight-config.cmake
  cmake/preflight_engines.cmake
  cmake/preflight_require.cmake
  cmake/preflight_usage.cmake
  cmake/preflight_verify.cmake
  cmake/preflight_verify_objects.cmake
  "${PROJECT_BINARY_DIR}/preflight-config-version.cmake"
  DESTINATION "${package_dir}")

# The paths are relative to the file, so that the installed tree can be moved.
set(pkgconfig_dir "${CMAKE_INSTALL_DATADIR}/pkgconfig")
file(RELATIVE_PATH prefix_from_pkgconfig "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
set(pkgconfig_includedir "")
cmake_path(APPEND pkgconfig_includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")
configure_file(cmake/preflight.pc.in preflight.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/preflight.pc" DESTINATION "${pkgconfig_dir}")
