// What the gate has to say, in the order of the source.
#pragma once

#include <map>
#include <set>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

// An error is for what surely fails. STRICT makes errors of the two before it.
enum class severity { note, warning, not_verified, error };

inline const char* name_of(severity level) {
  constexpr const char* names[] = {"note", "warning", "not verified", "error"};
  return names[static_cast<int>(level)];
}

struct verdict {
  severity level;
  std::string text;  // completes a sentence about the kernel
};

struct finding {
  severity level;
  std::string location;
  std::string kernel;  // empty if it is about a whole file
  std::string message;
};

// As a compiler would print it, so that editors and CI pick it up.
inline std::string compiler_form(const finding& f) {
  const severity shown = f.level == severity::not_verified ? severity::warning : f.level;
  return joined(f.location, ": ", name_of(shown), ": preflight: ", f.message, "\n");
}

class finding_list {
 public:
  explicit finding_list(bool is_strict) : is_strict_(is_strict) {}

  // Gives the level at which it is shown.
  severity add(const verdict& v, const std::string& location, const std::string& kernel) {
    const std::string subject = kernel.empty() ? "this file" : joined("'", kernel, "'");
    const finding f{is_strict_ && v.level >= severity::warning ? severity::error : v.level, location, kernel,
                    v.level == severity::not_verified ? joined(subject, " is not verified: it ", v.text, ".")
                                                      : joined(subject, " ", v.text)};
    if (!printed_.insert(compiler_form(f)).second) return f.level;
    const std::size_t colon = location.rfind(':');
    std::string_view line = std::string_view(location).substr(colon + 1);
    by_line_.emplace(std::pair(location.substr(0, colon), take_number(line)), f);
    return f.level;
  }

  std::vector<finding> in_order() const {
    std::vector<finding> all;
    all.reserve(by_line_.size());
    for (const auto& [place, f] : by_line_) all.push_back(f);
    return all;
  }

 private:
  bool is_strict_;
  std::set<std::string> printed_;
  std::multimap<std::pair<std::string, long long>, finding> by_line_;
};

}  // namespace preflight::detail::verify
