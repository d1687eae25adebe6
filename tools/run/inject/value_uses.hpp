// What a kernel's PTX does with its scalar parameters, and with the values that its pointers lead to. PTX
// declares no pointee, and its loads and stores may be untyped, so only arithmetic shows a type.
#pragma once

#include <preflight/binary/ptx_module.hpp>
#include <preflight/describe/parameters.hpp>

namespace preflight::detail::run {

struct value_uses {
  std::set<std::string> types;  // of the arithmetic on them, such as "f32" or "s64". "u64" counts as "s64"
  bool has_bit_operations = false;
  bool is_loaded = false;
  bool gets_new_values = false;  // such as a constant, and not only what was loaded
  long long index_scale = 0;  // the least constant by which an index into it is multiplied; 0 if none is seen
};

// One for each parameter. `kinds` tells which are pointers.
std::vector<value_uses> find_value_uses(const ptx_function& kernel, const std::vector<value_kind>& kinds);

}  // namespace preflight::detail::run
