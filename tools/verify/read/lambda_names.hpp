// On the host nvcc swaps an extended lambda for a wrapper, so a kernel that takes one has two different
// names. The stub file that it keeps says which lambda each wrapper stands for.
#pragma once

#include "verify/read/names.hpp"

namespace preflight::detail::verify {

struct lambda_type {
  long long number;  // among the extended lambdas of its function
  std::string name;  // "run(int*)::{lambda(int)#1}"
};

// The last argument of the first __nv_dl_tag<type, &function, number> in the text.
inline long long tag_number(std::string_view text) {
  const std::size_t tag = text.find("__nv_dl_tag<");
  if (tag == std::string_view::npos) return -1;
  text = text.substr(0, end_of_arguments(text, text.find('<', tag)));
  text.remove_prefix(std::min(text.find_first_not_of(' ', text.rfind(',') + 1), text.size()));
  return take_number(text);
}

// typedef __nv_dl_wrapper_t<__nv_dl_tag<void (*)(int *), (&run), 1>, int *> _ZZ3runPiEUliE_;
inline std::vector<lambda_type> parse_lambda_types(std::string_view stub) {
  std::vector<lambda_type> lambdas;
  for (std::size_t at = 0; (at = stub.find("typedef __nv_", at)) != std::string_view::npos; ++at) {
    const std::string_view line = stub.substr(at, stub.find(';', at) - at);
    lambdas.push_back({tag_number(line), signature_of(line.substr(line.rfind(' ') + 1))});
  }
  return lambdas;
}

// A wrapper's tag shows its function as "&main", "&(run(int*))" or "&(void run<float>(float*))".
inline bool may_enclose(std::string_view wrapper, const lambda_type& lambda) {
  std::string name = lambda.name;
  erase_all(name, "(anonymous namespace)::");
  std::size_t end = name.find_first_of("(<{");
  if (end != std::string::npos && name[end] == '<') end = end_of_arguments(name, end);
  name = name.substr(0, end);
  if (ends_with(name, "::")) name.resize(name.size() - 2);

  std::string tag(wrapper);
  erase_all(tag, "(anonymous namespace)::");
  for (std::size_t at = tag.find('&'); at != std::string::npos; ++at) {
    at = tag.find(name, at);
    if (at == std::string::npos || at == 0) break;
    if (!is_name_character(tag[at - 1]) && !is_name_character(tag[at + name.size()])) return true;
  }
  return false;
}

inline std::string without_spaces(std::string text) {
  erase_all(text, " ");
  return text;
}

// Each signature that the host's may have on the device, without spaces.
inline std::vector<std::string> device_signatures(const std::string& host,
                                                  const std::vector<lambda_type>& lambdas) {
  constexpr std::size_t most_tries = 4096;
  std::vector<std::string> open{host};
  std::vector<std::string> done;
  for (std::size_t tries = 0; !open.empty() && tries < most_tries; ++tries) {
    const std::string signature = std::move(open.back());
    open.pop_back();
    const std::size_t start =
        std::min(signature.find("__nv_dl_wrapper_t<"), signature.find("__nv_hdl_wrapper_t<"));
    if (start == std::string::npos) {
      done.push_back(without_spaces(signature));
      continue;
    }
    const std::size_t end = end_of_arguments(signature, signature.find('<', start));
    if (end == std::string::npos) continue;
    const std::string wrapper = signature.substr(start, end - start);
    for (const lambda_type& lambda : lambdas) {
      if (lambda.number != tag_number(wrapper) || !may_enclose(wrapper, lambda)) continue;
      std::string replaced = signature;
      for (std::size_t at = 0; (at = replaced.find(wrapper, at)) != std::string::npos;
           at += lambda.name.size()) {
        replaced.replace(at, wrapper.size(), lambda.name);
      }
      open.push_back(replaced);
    }
  }
  return done;
}

}  // namespace preflight::detail::verify
