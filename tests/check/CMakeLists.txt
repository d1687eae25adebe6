preflight_add_test(check arguments_test.cpp boundaries_test.cpp choices_test.cpp properties_test.cpp)
compile_as_one_file(test_check)

preflight_add_test(fast_math arguments_test.cpp)
target_compile_options(test_fast_math PRIVATE -O2 -ffast-math)

preflight_add_test(images images_test.cpp symbols_test.cpp)
compile_as_one_file(test_images)
target_link_libraries(test_images PRIVATE image_files nvrtc_alone)
target_compile_options(test_images PRIVATE -O0)  # optimising takes longer than it saves
