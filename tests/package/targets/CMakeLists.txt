# A host-only project that passes preflight::dry_run through each kind of target, with flags that an engine could trip on.
cmake_minimum_required(VERSION 3.25)
project(targets LANGUAGES CXX)

add_compile_options(-Wall -Wextra -Wpadded -Werror -fno-exceptions -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)
include(CheckIPOSupported)
check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)

add_subdirectory(libraries)
add_subdirectory(programs)
