// The host side of an object file: its descriptors' records, its functions, and the device code it embeds.
#pragma once

#include <preflight/describe/record.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace preflight::detail::verify {

struct host_descriptor {
  std::string function;  // the symbol that it names; empty for a null pointer
  bool is_in_this_file = false;
  description described;
  std::string extern_element;  // the type in its extern_shared, if it has that trait
};

using section_offset = std::pair<std::uint64_t, std::uint64_t>;

struct host_function {
  bool is_local;
  section_offset address;  // the same for two names of one function
};

struct host_object {
  std::string source;  // without its folder
  std::string fatbin;  // empty if there is no device code
  bool is_from_clang_cuda = false;
  bool is_relocatable_device_code = false;
  bool uses_kernel_ref = false;
  std::vector<host_descriptor> descriptors;
  std::vector<std::string> unrecorded;             // symbols of kernels that are launched and have no record
  std::vector<std::string> later_records;          // symbols of records in another version
  std::map<std::string, host_function> functions;  // those that it defines
};

inline bool fixes_extern_size(const description& d) {
  return d.sizing == shared_sizing::fixed || d.sizing == shared_sizing::per_thread;
}

// These two throw bad_input, and the second also unknown_format.
description description_from(const recorded_claims& claims);
host_object parse_host_object(std::string_view bytes);

}  // namespace preflight::detail::verify
