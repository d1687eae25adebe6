# These are only compiled, so optimising their host code would be wasted.
string(REGEX REPLACE -O[13] -O0 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
preflight_add_code_blocks(code_in_docs "${PROJECT_SOURCE_DIR}")
