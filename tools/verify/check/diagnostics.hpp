// The gate's messages, sorted by file and line.
#pragma once

#include <preflight/support/format.hpp>

#include <map>
#include <set>
#include <vector>

namespace preflight::detail::verify {

// An error is for what surely fails. STRICT turns `warning` and `not_verified` into errors.
enum class severity { note, warning, not_verified, error };

inline const char* name_of(severity level) {
  constexpr const char* names[] = {"note", "warning", "not verified", "error"};
  return names[static_cast<int>(level)];
}

struct issue {
  severity level;
  std::string text;  // completes a sentence about the kernel
};

using issue_list = std::vector<issue>;

template <class... Parts>
void add_issue(issue_list& issues, severity level, const Parts&... text) {
  issues.push_back({level, joined(text...)});
}

// An issue with its kernel and its place. The report calls these findings.
struct diagnostic {
  severity level;
  std::string location;
  std::string kernel;  // empty if it is about a whole file
  std::string message;
};

// As a compiler would print it, so that editors and CI pick it up.
inline std::string as_compiler_message(const diagnostic& d) {
  const severity shown = d.level == severity::not_verified ? severity::warning : d.level;
  return joined(d.location, ": ", name_of(shown), ": preflight: ", d.message, "\n");
}

class diagnostic_list {
 public:
  explicit diagnostic_list(bool is_strict) : is_strict_(is_strict) {}

  // Returns the level at which it is shown. A duplicate is dropped.
  severity add(const issue& found, const std::string& location, const std::string& kernel) {
    const std::string subject = kernel.empty() ? "this file" : joined("'", kernel, "'");
    const diagnostic d{
        is_strict_ && found.level >= severity::warning ? severity::error : found.level, location, kernel,
        found.level == severity::not_verified ? joined(subject, " is not verified: it ", found.text, ".")
                                              : joined(subject, " ", found.text)};
    if (!printed_.insert(as_compiler_message(d)).second) return d.level;
    const std::size_t colon = location.rfind(':');
    std::string_view line = std::string_view(location).substr(colon + 1);
    by_line_.emplace(std::pair(location.substr(0, colon), take_number(line)), d);
    return d.level;
  }

  std::vector<diagnostic> sorted() const {
    std::vector<diagnostic> all;
    all.reserve(by_line_.size());
    for (const auto& [place, d] : by_line_) all.push_back(d);
    return all;
  }

 private:
  bool is_strict_;
  std::set<std::string> printed_;
  std::multimap<std::pair<std::string, long long>, diagnostic> by_line_;
};

}  // namespace preflight::detail::verify
