// What only the PTX shows: which shared variables each function names, whom it calls, and its launch bounds.
#pragma once

#include <preflight/binary/reading.hpp>

#include <map>
#include <set>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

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
  bool grows_stack = false;            // by alloca
  long long local_bytes = 0;           // of its variables, before ptxas adds any
  long long launch_bound = 0;          // 0 without __launch_bounds__
  long long required_block[3] = {};    // from .reqntid, which __block_size__ and Triton give
  long long required_cluster[3] = {};  // from .reqnctapercluster
  bool needs_cluster = false;
  std::size_t head = 0;  // where in the text its result, its name and its parameters start
  std::size_t body = 0;  // where in the text its statements start, for a ptx_statement_reader
  std::vector<std::string> calls;
  std::vector<shared_variable> own_shared;
  std::vector<const shared_variable*> file_shared;
};

struct ptx_module {
  ptx_module() = default;
  ptx_module(ptx_module&&) = default;  // and no copy, as its functions point into `shared`
  ptx_module& operator=(ptx_module&&) = default;

  read_fault fault;     // with one, nothing below is to be trusted
  std::string version;  // "8.4"
  int sm = 0;
  std::string variant;                                         // the "a" of sm_90a
  std::map<std::string, ptx_function, std::less<>> functions;  // those that it defines
  std::map<std::string, shared_variable, std::less<>> shared;
  std::map<std::string, std::size_t, std::less<>>
      globals;                             // where each declaration goes on after its state space
  std::map<long long, std::string> files;  // by the number that .loc gives
};

// The functions that name an extern shared array, or call one that does, in time linear in the calls.
inline std::set<std::string_view> functions_with_extern_shared(const ptx_module& module) {
  std::multimap<std::string_view, std::string_view> callers;
  std::vector<std::string_view> pending;

  for (const auto& [name, function] : module.functions) {
    for (const std::string& callee : function.calls) callers.emplace(callee, name);
    bool names_one = false;
    for (const shared_variable& variable : function.own_shared) names_one = names_one || variable.is_dynamic;
    for (const shared_variable* variable : function.file_shared)
      names_one = names_one || variable->is_dynamic;
    if (names_one) pending.push_back(name);
  }
  std::set<std::string_view> reached;
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (!reached.insert(name).second) continue;
    const auto [first, last] = callers.equal_range(name);
    for (auto call = first; call != last; ++call) pending.push_back(call->second);
  }
  return reached;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
