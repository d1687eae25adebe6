// On the host nvcc replaces an extended lambda with a wrapper, so a kernel that takes one has two different
// names. The stub file that nvcc keeps says which lambda each wrapper stands for.
#include "verify/kernels/stubs.hpp"

#include <preflight/binary/symbol.hpp>

namespace preflight::detail::verify {
namespace {

// Names such as "run(int*)::{lambda(int)#1}", by the lambda's function and its number among the extended
// lambdas there.
using lambda_types = std::map<std::pair<std::string, long long>, std::set<std::string>>;

// The last argument of the first __nv_dl_tag<type, &function, number> in the text.
long long tag_number(std::string_view text) {
  const std::size_t tag = text.find("__nv_dl_tag<");
  if (tag == std::string_view::npos) return -1;
  text = text.substr(0, end_of_arguments(text, text.find('<', tag)));
  text.remove_prefix(std::min(text.find_first_not_of(' ', text.rfind(',') + 1), text.size()));
  return take_number(text);
}

// The first "__nv_dl_wrapper_t<...>" or "__nv_hdl_wrapper_t<...>" in the text; empty if there is none.
std::string_view first_wrapper(std::string_view text) {
  const std::size_t start = std::min(text.find("__nv_dl_wrapper_t<"), text.find("__nv_hdl_wrapper_t<"));
  if (start == std::string_view::npos) return {};
  const std::size_t end = end_of_arguments(text, text.find('<', start));
  return end == std::string_view::npos ? "" : text.substr(start, end - start);
}

// The first whole type in a signature that is a lambda; empty if there is none.
std::string_view first_lambda(std::string_view text) {
  const std::size_t brace = text.find("{lambda");
  if (brace == std::string_view::npos) return {};
  const auto nesting = [](char c) { return int{contains("(<{", {&c, 1})} - int{contains(")>}", {&c, 1})}; };
  std::size_t start = brace;
  for (long long depth = 0; start > 0; --start) {
    depth -= nesting(text[start - 1]);
    if (depth < 0 || (depth == 0 && text[start - 1] == ',')) break;
  }
  std::size_t end = brace + 1;
  long long depth = 0;
  for (std::size_t i = brace; i < text.size() && depth >= 0 && (depth > 0 || text[i] != ','); ++i) {
    depth += nesting(text[i]);
    if (depth == 0 && text[i] == '}') end = i + 1;
  }
  while (text[start] == ' ') ++start;
  return text.substr(start, end - start);
}

// Each different part that `first` finds, in order.
std::vector<std::string> distinct_parts(std::string_view text, std::string_view (*first)(std::string_view)) {
  std::vector<std::string> parts;
  for (std::string_view part = first(text); !part.empty(); part = first(text)) {
    if (std::find(parts.begin(), parts.end(), part) == parts.end()) parts.emplace_back(part);
    text.remove_prefix(part.data() + part.size() - text.data());
  }
  return parts;
}

// "ns::run<float>", of text that starts with "ns::run<float>(float*)", "main::{lambda" or "main, 1".
std::string leading_function(std::string_view text) {
  std::size_t end = 0;
  while (end < text.size() && (is_name_character(text[end]) || text[end] == ':')) ++end;
  if (starts_with(text.substr(end), "<")) end = end_of_arguments(text, end);
  text = text.substr(0, end);
  return std::string(ends_with(text, "::") ? text.substr(0, text.size() - 2) : text);
}

std::string without_anonymous_namespaces(std::string_view text) {
  std::string plain(text);
  erase_all(plain, "(anonymous namespace)::");
  return plain;
}

// __cudaRegisterEntry(handle, (each<__nv_dl_wrapper_t<__nv_dl_tag<void (*)(), (&run), 1>>>), symbol, (-1));
lambda_types parse_lambda_types(std::string_view stub) {
  lambda_types lambdas;
  for (std::size_t at = 0; (at = stub.find("__cudaRegisterEntry(", at)) != std::string_view::npos;) {
    const std::string_view statement = stub.substr(at, stub.find(';', at) - at);
    at += statement.size();
    const std::string entry = without_spaces(statement.substr(0, statement.rfind(',')));
    const std::vector<std::string> wrappers = distinct_parts(entry, first_wrapper);
    if (wrappers.empty()) continue;
    const auto names = distinct_parts(demangled_signature(entry.substr(entry.rfind(',') + 1)), first_lambda);
    for (std::size_t i = 0; names.size() == wrappers.size() && i < names.size(); ++i)
      lambdas[{leading_function(without_anonymous_namespaces(names[i])), tag_number(wrappers[i])}].insert(
          names[i]);
  }
  return lambdas;
}

// A wrapper's tag shows its function as "&main", "&(run(int*))" or "&(void run<float>(float*))".
std::set<std::string> lambdas_behind(std::string_view wrapper, const lambda_types& lambdas) {
  const std::string tag = without_anonymous_namespaces(wrapper);
  const long long number = tag_number(wrapper);
  std::set<std::string> names;
  for (std::size_t at = std::min(tag.find('&'), tag.size()) + 1; at < tag.size(); ++at) {
    if (!is_name_character(tag[at]) || is_name_character(tag[at - 1])) continue;
    const auto found = lambdas.find({leading_function(std::string_view(tag).substr(at)), number});
    if (found != lambdas.end()) names.insert(found->second.begin(), found->second.end());
  }
  return names;
}

// The signatures that a host stub's kernel may have on the device, without spaces.
std::vector<std::string> device_signatures(const std::string& host, const lambda_types& lambdas) {
  constexpr std::size_t max_tries = 4096;
  std::vector<std::string> open{host};
  std::vector<std::string> done;
  for (std::size_t tries = 0; !open.empty() && tries < max_tries; ++tries) {
    const std::string signature = std::move(open.back());
    open.pop_back();
    const std::string wrapper(first_wrapper(signature));
    if (wrapper.empty()) {
      done.push_back(without_spaces(signature));
      continue;
    }
    for (const std::string& lambda : lambdas_behind(wrapper, lambdas)) {
      std::string replaced = signature;
      for (std::size_t at = 0; (at = replaced.find(wrapper, at)) != std::string::npos; at += lambda.size()) {
        replaced.replace(at, wrapper.size(), lambda);
      }
      open.push_back(replaced);
    }
  }
  return done;
}

// From the strictest to the loosest.
enum class match_level { signature, outline, name };

// An outline omits all brackets within the parameters, where the expressions are.
std::string key_at(match_level level, const std::string& signature) {
  if (level == match_level::signature) return signature;
  const std::size_t start = parameters_start(signature);
  std::string key = signature.substr(0, start);
  long long depth = 0;
  for (std::size_t i = start; level == match_level::outline && i < signature.size(); ++i) {
    const char c = signature[i];
    if (c == '<' && depth == 1) i = std::min(end_of_arguments(signature, i), signature.size()) - 1;
    depth += int{c == '(' || c == '['} - int{c == ')' || c == ']'};
    if (depth <= 1) key += c;
  }
  return key;
}

}  // namespace

std::map<std::string, std::string> match_stubs(std::set<std::string>& functions,
                                               std::set<std::string>& kernels, std::string_view stub_source) {
  const lambda_types lambdas = parse_lambda_types(stub_source);
  std::map<std::string, std::string> kernel_of;
  for (const match_level level : {match_level::signature, match_level::outline, match_level::name}) {
    if (kernels.empty()) break;
    struct same_key {
      std::vector<std::string> kernels;
      std::set<std::string> functions;
    };
    std::map<std::string, same_key> by_key;
    for (const std::string& kernel : kernels)
      by_key[key_at(level, without_spaces(demangled_signature(kernel)))].kernels.push_back(kernel);

    std::map<std::string, std::set<const same_key*>> candidates;
    for (const std::string& function : functions) {
      for (const std::string& signature : device_signatures(demangled_signature(function), lambdas)) {
        const auto match = by_key.find(key_at(level, signature));
        if (match == by_key.end()) continue;
        candidates[function].insert(&match->second);
        match->second.functions.insert(function);
      }
    }
    for (const auto& [function, matches] : candidates) {
      const same_key& match = **matches.begin();
      if (matches.size() != 1 || match.kernels.size() != 1 || match.functions.size() != 1) continue;
      const std::string& kernel = match.kernels.front();
      kernel_of[function] = kernel;
      functions.erase(function);
      kernels.erase(kernel);
    }
  }
  return kernel_of;
}

}  // namespace preflight::detail::verify
