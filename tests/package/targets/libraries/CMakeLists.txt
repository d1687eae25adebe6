find_package(preflight REQUIRED)

foreach(kind static shared module object)
  string(TOUPPER ${kind} type)
  add_library(calls_${kind} ${type} ../calls.cpp)
  target_link_libraries(calls_${kind} PRIVATE preflight::dry_run)
  target_compile_definitions(calls_${kind} PRIVATE reaches_engine=in_${kind})
endforeach()
set_target_properties(calls_shared PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
target_compile_definitions(calls_static PRIVATE ${OF_ONE_TARGET})

# It calls nothing in the engine, so only checked mode's weak reference leads there.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(only_links STATIC "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(only_links PRIVATE preflight::dry_run)

install(TARGETS calls_static calls_shared EXPORT calls)
install(EXPORT calls DESTINATION share)
