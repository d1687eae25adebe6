# What the tests and benchmarks need.

foreach(package benchmark doctest nlohmann_json)
  preflight_detail_require(${package} FOR "A build with BUILD_TESTING=ON")
endforeach()

# In CMake 3.25, CUDA::nvrtc also links the driver, and the program then does not start without one.
add_library(nvrtc_alone INTERFACE)
target_link_libraries(nvrtc_alone INTERFACE "${CUDA_nvrtc_LIBRARY}")
