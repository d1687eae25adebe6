// Whether a value from Python has the type that its kernel's parameter takes.
#pragma once

#include "run/inject/python/call.hpp"
#include "run/inject/python/declarations.hpp"
#include "run/inject/value_uses.hpp"

namespace preflight::detail::run {

struct parameter_facts {
  const parameter& compiled;
  const declared_parameter& declared;
  const value_uses& uses;
  bool is_declared_real;  // by its PTX
};

// The other types as which a kernel may take elements that it only moves.
enum class allowed_cast { none, same_width, no_narrower };

// Each returns what the kernel takes instead, such as "takes float*", or nothing if the value is right.
std::string array_mismatch(const python_value& array, const parameter_facts& taken, allowed_cast cast);
// With `may_truncate`, the kernel can take the low bytes of a wider integer.
std::string scalar_mismatch(const python_value& scalar, const parameter_facts& taken, bool may_truncate);

}  // namespace preflight::detail::run
