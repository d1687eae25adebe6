preflight_add_test(check arguments_test.cpp boundaries_test.cpp properties_test.cpp)

preflight_add_test(images images_test.cpp)
target_link_libraries(test_images PRIVATE image_files nvrtc_alone)
