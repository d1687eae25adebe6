# Included in the wheel's build. Its test is of the packaging, and optimising the library would take half of its time.
cmake_language(DEFER CALL target_compile_options preflight_run PRIVATE -O0)
