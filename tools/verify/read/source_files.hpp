// The user's sources as written, for what the preprocessor has removed.
#pragma once

#include <map>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

struct source_file {
  std::string text;  // empty if it cannot be read
  std::vector<std::size_t> line_starts{0};
  bool names_architecture = false;

  std::string_view lines(std::size_t first, std::size_t last) const {
    const auto start = [&](std::size_t line) {
      return line - 1 < line_starts.size() ? line_starts[line - 1] : text.size();
    };
    return std::string_view(text).substr(start(first), start(last + 1) - start(first));
  }
};

class source_files {
 public:
  const source_file& operator[](const std::string& path) {
    const auto [known, is_new] = files_.try_emplace(path);
    source_file& file = known->second;
    struct stat status = {};
    if (!is_new || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return file;
    if (append_file(path, file.text, most_mebibytes_of_text << 20) != 0) file.text.clear();
    for (std::size_t at = 0; (at = file.text.find('\n', at)) != std::string::npos;)
      file.line_starts.push_back(++at);
    file.names_architecture = contains(file.text, "__CUDA_ARCH");
    return file;
  }

 private:
  std::map<std::string, source_file> files_;
};

}  // namespace preflight::detail::verify
