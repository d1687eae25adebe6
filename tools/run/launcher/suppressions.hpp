// The files of --suppress.
#pragma once

#include <string>
#include <vector>

namespace preflight::detail::run {

// The kind for a kernel that was not wholly checked.
inline constexpr const char* not_checked_kind = "not_checked";

class suppression_list {
 public:
  // Throws a fatal_error that names the file and the line.
  explicit suppression_list(const std::vector<std::string>& files);

  // Whether an entry has that kernel and one of the kinds. Each such entry counts as used.
  bool matches(const std::string& symbol, std::initializer_list<std::string_view> kinds);

  // Each as "known.txt:3: fill pointer".
  std::vector<std::string> unused() const;

 private:
  struct entry {
    std::string pattern;
    std::string kind;
    std::string place;
    bool is_used = false;
  };

  void read(const std::string& file);

  std::vector<entry> entries_;
};

}  // namespace preflight::detail::run
