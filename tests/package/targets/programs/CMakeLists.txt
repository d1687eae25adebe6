find_package(preflight REQUIRED)

# add_program(<name> <library>...)
function(add_program name)
  add_executable(${name} ../main.cpp)
  target_link_libraries(${name} PRIVATE preflight::preflight ${ARGN})
  string(TOUPPER ${name} macro)
  target_compile_definitions(${name} PRIVATE ${macro})
  add_custom_command(TARGET ${name} POST_BUILD COMMAND ${name})
endfunction()

add_program(with_all calls_static calls_shared calls_object preflight::dry_run)
add_program(with_checked_mode only_links)
add_program(with_archive_alone $<TARGET_FILE:calls_static> ${CMAKE_DL_LIBS})
add_dependencies(with_archive_alone calls_static)

# No CMake property shows this file's ABI.
file(CONFIGURE OUTPUT other_abi.cpp CONTENT "#define _GLIBCXX_DEBUG\n#include <preflight/dry_run.hpp>\nint main() {}\n")
add_executable(with_other_abi EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/other_abi.cpp")
target_link_libraries(with_other_abi PRIVATE preflight::dry_run)
