// What a framework such as PyTorch knows of a launch's arrays, and CUDA does not.
#pragma once

#include <preflight/watch/allocation.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A tensor or an array that a launch is given a pointer to.
struct framework_array {
  int argument = 0;
  int byte = 0;                          // where the pointer lies in the argument
  address_range view{};                  // from its first element to the end of its last
  std::optional<address_range> storage;  // if the framework tells it
  std::string name;                      // may be empty
  std::string dtype;                     // "float32"
  std::string shape;                     // "(4, 1000)"
  long long item_bytes = 1;
  bool is_contiguous = true;
};

// A pool is one of CUDA's allocations, which a framework cuts into blocks.
struct pooled_address {
  address_range pool{};   // empty if the address is in none
  address_range block{};  // by the size that was asked for; empty if no live block is known there
};

struct framework_facts {
  pooled_address (*find_in_pools)(unsigned long long address) = nullptr;
  std::vector<framework_array> arrays;
  std::vector<std::string> parameter_names;  // empty if they are not known
  std::map<int, long long> box_bytes{};      // by argument, the smallest box of its tensor maps

  const framework_array* array_in(int argument, int byte) const {
    for (const framework_array& each : arrays) {
      if (each.argument == argument && each.byte == byte) return &each;
    }
    return nullptr;
  }

  // "argument y", or else "argument 2"
  std::string argument_name(int argument) const {
    const auto index = static_cast<std::size_t>(argument);
    const bool is_named = index < parameter_names.size() && !parameter_names[index].empty();
    return "argument " + (is_named ? parameter_names[index] : std::to_string(argument + 1));
  }

  std::string name_of(const framework_array& array) const {
    return array.name.empty() ? argument_name(array.argument) : "argument " + array.name;
  }
};

// " (float32, shape (4, 1000))"
inline std::string layout_text(const framework_array& array) {
  return " (" + array.dtype + ", shape " + array.shape + ")";
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
