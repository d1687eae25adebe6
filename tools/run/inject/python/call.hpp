// A call of a kernel from Python, as the package in tools/python describes it. Its calls.py writes these
// texts, with a NUL after each field.
#pragma once

#include <preflight/dry_run/check/framework.hpp>

#include <string_view>

namespace preflight::detail::run {

// How a call's values become its kernel's arguments.
enum class pairing : char {
  listed = 'l',     // one for each parameter
  packed = 'p',     // in one buffer, each at its own alignment
  ordered = 'o',    // only arrays are described, in the order of the parameters
  unordered = 'u',  // only arrays are described, and C++ code passes them on to any kernels
};

enum class python_kind : char {
  array = 'a',
  uploaded_array = 'c',  // its dtype is only that of what was copied into it
  untyped_array = 'u',   // it may by now hold another type than its dtype
  pointer = 'p',
  number = 'n',
  bytes = 'b',  // a struct, or a value that is not known
};

struct python_value {
  python_kind kind = python_kind::bytes;
  std::size_t bytes = sizeof(void*);
  std::size_t alignment = sizeof(void*);
  int bits = 0;  // that a number needs: 0 for zero, and negative for a negative integer
  unsigned long long address = 0;
  analysis::framework_array array;  // of a number, only its dtype
  std::string declared_type;        // of an array's elements, where the framework compiled for one

  bool is_array() const {
    return kind != python_kind::pointer && kind != python_kind::number && kind != python_kind::bytes;
  }
};

struct python_call {
  std::string file;  // of the user's line that made the call; empty if no frame is the user's
  int line = 0;
  pairing paired = pairing::unordered;
  bool is_frameworks_own = false;  // the kernel is
  std::size_t value_count = 0;

  // Takes the front of `text`, and leaves its values.
  explicit python_call(std::string_view& text);
};

std::vector<python_value> python_values(std::string_view text);

// What only Python knows of a kernel. Any text may be empty.
struct python_kernel {
  std::string_view ptx;
  std::string_view source;  // in CUDA C++
  // The lines that the compiler saw from `compiled_line` on stand in `file` from `line` on.
  std::string_view file;
  long long line = 0;
  long long compiled_line = 0;  // 0 for the kernel's first
  long long line_count = 0;

  explicit python_kernel(std::string_view text);
};

}  // namespace preflight::detail::run
