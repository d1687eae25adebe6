// Where kernels, descriptors and launches are written, from the preprocessed source that nvcc kept.
#pragma once

#include <preflight/support/format.hpp>

#include <deque>
#include <map>
#include <vector>

namespace preflight::detail::verify {

struct kernel_site {
  std::string file;
  long long line = 0;
  long long last_line = 0;  // of its body; 0 for a declaration
  bool is_in_system_header = false;
  bool has_statements = false;  // in the host's pass, where __CUDA_ARCH__ is not defined
  bool is_overloaded = false;
  std::string scope;       // "ns::"
  std::string parameters;  // "(float* p, int n)"

  std::string location() const { return joined(file, ":", line); }
};

struct descriptor_site {
  std::string location;  // "file:line"
  std::string text;      // "<scan<8>,pf::max_threads<256>>"
};

// What the text of a <<<>>> launch shows.
struct launch_site {
  std::string location;
  std::string kernel;     // "scan<8>"
  long long threads = 0;  // 0 unless they are literals
  bool lacks_shared_size = false;
};

struct extern_declaration {
  std::string type;     // empty if it is not certain
  long long bytes = 0;  // of a scalar type; else 0
};

struct source_index {
  std::deque<kernel_site> kernel_sites;
  // The definition, by the kernel's qualified name, and after "?" by its bare name.
  std::map<std::string, std::size_t> kernels;
  // By the kernel's bare name, and also by its name as written if that has template arguments.
  std::map<std::string, std::vector<descriptor_site>> descriptors;
  std::vector<launch_site> launches;                        // outside system headers
  std::map<std::string, extern_declaration> extern_arrays;  // by name

  // Null if no __global__ function has that name, which may be "ns::scan<8>".
  const kernel_site* kernel_named(const std::string& name) const;
};

source_index index_source(std::string_view text);

// "scan<8>", of "ns::scan<8>" or "ns::scan< 8 >".
std::string unqualified(std::string_view name);

}  // namespace preflight::detail::verify
