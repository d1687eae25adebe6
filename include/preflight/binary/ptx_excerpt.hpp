// Cuts one kernel out of a PTX file, with its callees and the declarations that they need.
#pragma once

#include <preflight/binary/ptx_module.hpp>
#include <preflight/support/format.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline std::string declaration_of(const ptx_variable& v) {
  const char* const space = v.space == state_space::shared     ? ".shared"
                            : v.space == state_space::constant ? ".const"
                                                               : ".global";
  return joined(v.bytes == 0 ? ".extern " : "", space, " .align ", v.alignment, " .b8 ", v.name, "[",
                v.bytes == 0 ? "" : joined(v.bytes), "];\n");
}

inline std::string target_of(const ptx_module& module) {
  return joined(".version ", module.version, "\n.target sm_", module.sm, module.variant);
}

// `module` has the bodies of `text`. Each function keeps its statements, and no variable its initialiser.
inline std::string excerpt_of(std::string_view text, const ptx_module& module, std::string_view kernel) {
  std::string declarations =
      joined(target_of(module), module.is_debug ? ", debug" : "", "\n.address_size 64\n");
  std::string functions;
  std::set<std::string_view> named{kernel};
  std::set<long long> files;
  for (std::vector<std::string_view> pending{kernel}; !pending.empty();) {
    const ptx_function& function = module.functions.find(pending.back())->second;
    pending.pop_back();
    write(functions, function.is_kernel ? ".entry " : ".func ",
          text.substr(function.head_offset, function.end_offset - function.head_offset), "\n");
    for (const ptx_statement& each : function.body.statements) {
      if (each.kind == statement_kind::location) files.insert(saturated_count(each.tokens[0]));
    }
    for (const std::string_view token : function.body.tokens) {
      if (token[0] == '%' || !is_ptx_name(token) || !named.insert(token).second) continue;
      if (const auto callee = module.functions.find(token); callee != module.functions.end()) {
        if (!callee->second.is_alias) pending.push_back(token);
      } else if (const auto global = module.globals.find(token); global != module.globals.end()) {
        declarations += declaration_of(global->second);
      } else if (const auto head = module.external_functions.find(token);
                 head != module.external_functions.end()) {
        write(declarations, ".extern .func ", head->second, ";\n");
      }
    }
  }
  // The order of the shared arrays affects their layout, and so does an extern one that is not used.
  std::map<std::size_t, const ptx_variable*> shared;
  for (const auto& [name, each] : module.shared) {
    if (each.is_dynamic || named.count(name) != 0) shared[each.position] = &each;
  }
  for (const auto& each : shared) declarations += declaration_of(*each.second);
  for (const long long number : files) {
    if (const auto file = module.files.find(number); file != module.files.end())
      write(functions, ".file ", number, " \"", file->second, "\"\n");
  }
  return declarations + functions;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
