// The names and types of a kernel's parameters, from its symbol and its source. An extern "C" kernel's symbol
// has neither, and no symbol has names.
#pragma once

#include <string>
#include <vector>

namespace preflight::detail::run {

struct declared_parameter {
  std::string name;
  std::string type;  // without qualifiers and the last '*', such as "unsigned int". Empty if it is not known
  bool is_pointer = false;
  bool is_class = false;  // else an unknown type may be an alias, a macro or a template's parameter
};

// Always `count` of them. `source` is CUDA C++, or empty.
std::vector<declared_parameter> declared_parameters(const std::string& symbol, std::string_view source,
                                                    std::size_t count);

}  // namespace preflight::detail::run
