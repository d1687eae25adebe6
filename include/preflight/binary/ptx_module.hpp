// The syntax tree of a PTX file, which every reader of PTX works on.
#pragma once

#include <preflight/binary/ptx_variables.hpp>
#include <preflight/binary/reading.hpp>

#include <map>
#include <set>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct ptx_body {
  ptx_body() = default;
  ptx_body(ptx_body&&) = default;  // and no copy, as its statements point into `tokens`
  ptx_body& operator=(ptx_body&&) = default;

  std::vector<ptx_statement> statements;  // without the function's own braces
  std::vector<std::string_view> tokens;
  std::vector<ptx_variable> variables;  // in the order of their declarations
};

struct ptx_function {
  bool is_kernel = false;
  bool is_alias = false;  // of the one function in `calls`
  bool is_local = true;   // to its file
  std::vector<ptx_variable> results;
  std::vector<ptx_variable> parameters;
  long long launch_bound = 0;          // 0 without __launch_bounds__
  long long required_block[3] = {};    // from .reqntid, which __block_size__ and Triton give
  long long required_cluster[3] = {};  // from .reqnctapercluster
  bool needs_cluster = false;
  ptx_body body;                // empty unless read_ptx was asked to keep it
  std::size_t head_offset = 0;  // in the text: just after .entry or .func
  std::size_t body_offset = 0;  // of the first statement
  std::size_t end_offset = 0;   // of what follows the function

  // The rest summarises the body.
  bool calls_indirectly = false;
  bool grows_stack = false;   // by alloca
  long long local_bytes = 0;  // of its variables, before ptxas adds any
  std::vector<std::string> calls;
  std::vector<ptx_variable> own_shared;
  std::vector<const ptx_variable*> file_shared;
};

// A variable in global or constant memory.
struct ptx_global : ptx_variable {
  std::string
      initial_text;  // the start of its initialiser as characters, which is how an assert has its text
};

struct ptx_module {
  ptx_module() = default;
  ptx_module(ptx_module&&) = default;  // and no copy, as its functions point into `shared`
  ptx_module& operator=(ptx_module&&) = default;

  read_fault fault;     // with one, nothing below is to be trusted
  std::string version;  // "8.4"
  int sm = 0;
  bool is_debug = false;                                               // built with -G
  std::string variant;                                                 // the "a" of sm_90a
  std::map<std::string, ptx_function, std::less<>> functions;          // those that it defines
  std::map<std::string, std::string, std::less<>> external_functions;  // the head of each, as in head_offset
  std::map<std::string, ptx_variable, std::less<>> shared;
  std::map<std::string, ptx_global, std::less<>> globals;
  std::map<long long, std::string> files;  // by the number that .loc gives
};

// The functions that name an extern shared array, or call one that does, in time linear in the calls.
inline std::set<std::string_view> functions_with_extern_shared(const ptx_module& module) {
  std::multimap<std::string_view, std::string_view> callers;
  std::vector<std::string_view> pending;

  for (const auto& [name, function] : module.functions) {
    for (const std::string& callee : function.calls) callers.emplace(callee, name);
    bool names_one = false;
    for (const ptx_variable& variable : function.own_shared) names_one = names_one || variable.is_dynamic;
    for (const ptx_variable* variable : function.file_shared) names_one = names_one || variable->is_dynamic;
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
