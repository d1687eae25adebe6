// Fills a source_index. It knows little grammar, so in doubt it notes nothing.
#pragma once

#include "verify/read/declaration_text.hpp"
#include "verify/read/source_tokens.hpp"

namespace preflight::detail::verify {

class source_scanner {
 public:
  explicit source_scanner(std::string_view text) : in_(text) {}

  source_index scan() && {
    for (std::string_view token; !(token = in_.next()).empty();) {
      if (token == "global" && ends_with(in_.before(), "__attribute__((")) {
        awaits_kernel_name_ = true;
      } else if (token == "shared" && ends_with(in_.before(), "__attribute__((")) {
        add_extern_array();
      } else if (token == "kernel" && in_.following() == '<' && !starts_with(in_.rest(), "<<<")) {
        add_descriptor();
      } else if (token == "constexpr") {
        add_alias();
      } else if (token == "<" && starts_with(in_.rest(), "<<") && !in_.is_in_system_header()) {
        add_launch();
      } else if (token == "using" && in_.braces() == 0 && in_.scope_for_lookup().empty()) {
        add_using();
      } else {
        follow_functions(token);
      }
    }
    mark_overloads();
    return std::move(index_);
  }

 private:
  // The functions of one name in one namespace.
  struct overload_set {
    int definitions_of_kernels = 0;
    std::set<std::ptrdiff_t> parameter_counts;  // of the kernels
    bool has_other_function = false;
  };

  std::string location() const { return joined(in_.file(), ":", in_.line()); }

  void follow_functions(std::string_view token) {
    if (open_kernel_) return follow_kernel(token);
    if (token == ";" || token == "{") awaits_kernel_name_ = false;
    if (in_.parentheses() != 0 || !is_name_character(token[0]) || (in_.braces() != 0 && !awaits_kernel_name_))
      return;
    if (in_.following() != '(' || token == "__attribute__" || token == "decltype") return;
    const std::string name = joined(in_.scope_for_lookup(), token);
    if (!std::exchange(awaits_kernel_name_, false)) {
      overloads_[name].has_other_function = true;
      return;
    }
    kernel_names_.push_back(name);
    open_name_ = token;
    braces_outside_ = in_.braces();
    open_kernel_ = &index_.kernel_sites.emplace_back();
    open_kernel_->file = in_.file();
    open_kernel_->scope = in_.scope_for_lookup();
    open_kernel_->line = in_.line();
    open_kernel_->is_in_system_header = in_.is_in_system_header();
    const std::string rest = in_.statement();
    const std::vector<std::string> parameters = items_until(rest.substr(rest.find('(') + 1), ")");
    for (const std::string& parameter : parameters) {
      write(open_kernel_->parameters, &parameter == &parameters.front() ? "(" : ",",
            parameter.substr(0, parameter.find('=')), &parameter == &parameters.back() ? ")" : "");
    }
    std::replace_if(open_kernel_->parameters.begin(), open_kernel_->parameters.end(), is_space, ' ');
    overloads_[name].parameter_counts.insert(
        std::count(rest.begin(), std::find(rest.begin(), rest.end(), ')'), ','));
  }

  void follow_kernel(std::string_view token) {
    if (in_.braces() > braces_outside_) open_kernel_->has_statements |= token != "{";
    if (in_.braces() > braces_outside_ || in_.parentheses() != 0 || (token != ";" && token != "}")) return;
    if (token == "}") {
      open_kernel_->last_line = in_.line();
      ++overloads_[kernel_names_.back()].definitions_of_kernels;
    }
    for (const std::string& key : {joined(in_.scope(), open_name_), joined("?", open_name_)}) {
      const auto [known, is_new] = index_.kernels.emplace(key, index_.kernel_sites.size() - 1);
      if (token == "}") known->second = index_.kernel_sites.size() - 1;
    }
    open_kernel_ = nullptr;
  }

  // using namespace std; using std::fill;
  void add_using() {
    const std::string rest = squeezed(in_.statement());
    constexpr std::size_t most_directives = 64;
    if (!starts_with(in_.rest(), " namespace ")) {
      if (!contains(rest, "=")) overloads_[bare_name(rest)].has_other_function = true;
    } else if (used_namespaces_.size() < most_directives) {
      used_namespaces_.insert(rest.substr(std::min(rest.find_first_not_of(':', 9), rest.size())) + "::");
    }
  }

  void mark_overloads() {
    for (std::size_t i = 0; i < kernel_names_.size(); ++i) {
      const overload_set& set = overloads_[kernel_names_[i]];
      bool& is_overloaded = index_.kernel_sites[i].is_overloaded;
      is_overloaded =
          set.has_other_function || set.definitions_of_kernels > 1 || set.parameter_counts.size() > 1;
      for (const std::string& used : used_namespaces_)
        is_overloaded = is_overloaded || overloads_.count(used + kernel_names_[i]) != 0;
    }
  }

  // extern __attribute__((shared)) __attribute__((aligned(16))) unsigned char name[];
  void add_extern_array() {
    const std::string rest = in_.statement();
    if (!starts_with(rest, "))") || !ends_with(rest, "[]")) return;
    extern_declaration declared;
    const std::string name = read_extern_array(rest.substr(2, rest.size() - 4), declared);
    const auto [known, is_new] = index_.extern_arrays.emplace(name, declared);
    if (known->second.type != declared.type) known->second = {};
  }

  // constexpr void (*pointer)(int*) = name;
  void add_alias() {
    std::string_view rest = in_.rest().substr(0, 400);
    rest = rest.substr(0, rest.find_first_of(";{"));
    const std::size_t equals = rest.find('=');
    if (equals == std::string_view::npos || !(contains(rest, "(*") || starts_with(rest, " auto "))) return;
    const std::string declared = squeezed(rest.substr(starts_with(rest, " auto ") ? 6 : rest.find("(*") + 2));
    aliases_[declared.substr(0, declared.find_first_of(")="))] = bare_name(squeezed(rest.substr(equals + 1)));
  }

  void add_descriptor() {
    const std::string rest = squeezed(in_.statement());
    const std::size_t end = end_of_arguments(rest, 0);
    if (end == std::string::npos || rest[0] != '<') return;
    const descriptor_site site{location(), rest.substr(0, end)};
    std::size_t name_end = site.text.find_first_of("<,>", 1);
    if (name_end < end && site.text[name_end] == '<') name_end = end_of_arguments(site.text, name_end);
    const std::string written = unqualified(site.text.substr(1, name_end - 1));
    const auto alias = aliases_.find(bare_name(written));
    index_.descriptors[alias == aliases_.end() ? bare_name(written) : alias->second].push_back(site);
    if (contains(written, "<")) index_.descriptors[written].push_back(site);
  }

  void add_launch() {
    const std::string rest = in_.statement();
    if (rest.empty()) return;
    launch_site launch = read_launch(in_.before(), std::string_view(rest).substr(2));
    launch.location = location();
    if (!launch.kernel.empty()) index_.launches.push_back(std::move(launch));
  }

  source_tokens in_;
  bool awaits_kernel_name_ = false;
  kernel_site* open_kernel_ = nullptr;  // until its declaration or its body ends
  std::string_view open_name_;
  long long braces_outside_ = 0;
  std::vector<std::string> kernel_names_;  // for each site, as lookup finds it
  std::map<std::string, overload_set> overloads_;
  std::set<std::string> used_namespaces_;
  std::map<std::string, std::string> aliases_;
  source_index index_;
};

inline source_index index_source(std::string_view text) { return source_scanner(text).scan(); }

}  // namespace preflight::detail::verify
