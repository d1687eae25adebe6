// What only the PTX shows: which shared variables each function names, whom it calls, and its launch bounds.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace preflight::detail::verify {

struct shared_variable {
  std::string name;
  long long bytes = 0;
  long long alignment = 1;
  bool is_dynamic = false;  // extern __shared__ with no size
  bool is_local = true;     // to its file
};

struct ptx_function {
  bool is_kernel = false;
  bool is_local = true;  // to its file
  bool calls_indirectly = false;
  bool grows_stack = false;          // by alloca
  long long local_bytes = 0;         // of its variables, before ptxas adds any
  long long launch_bound = 0;        // 0 without __launch_bounds__
  long long required_block[3] = {};  // from __block_size__
  std::vector<std::string> calls;
  std::vector<shared_variable> own_shared;
  std::vector<const shared_variable*> file_shared;
};

struct ptx_module {
  ptx_module() = default;
  ptx_module(ptx_module&&) = default;  // and no copy, as its functions point into `shared`
  ptx_module& operator=(ptx_module&&) = default;

  int sm = 0;
  std::string variant;                                         // the "a" of sm_90a
  std::map<std::string, ptx_function, std::less<>> functions;  // those that it defines
  std::map<std::string, shared_variable, std::less<>> shared;
};

}  // namespace preflight::detail::verify
