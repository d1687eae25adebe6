// Declarations that the fake's source files share.
#pragma once

#include <runtime/fake_cuda.hpp>

#include <string_view>

namespace fake {

// One version of a driver function. Handles are pointers, so each fake takes the type behind them.
struct entry {
  template <class Function>
  entry(std::string_view function_name, Function its_function, int its_since = 11000)
      : name(function_name), function(reinterpret_cast<void*>(+its_function)), since(its_since) {}

  std::string_view name;
  void* function;
  int since;
};

std::vector<entry> driver_entries();
std::vector<entry> graph_entries();
std::vector<entry> library_entries();

bool driver_is(std::string_view kind);
context*& current_context();
kernel*& first_kernel();

template <class T, class Value>
CUresult answer(T* out, Value value) {
  *out = value;
  return CUDA_SUCCESS;
}

}  // namespace fake
