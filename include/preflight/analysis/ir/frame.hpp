// Finds the objects in a function's stack frame, which PTX declares as one array.
#pragma once

#include <preflight/binary/ptx_module.hpp>

#include <set>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline bool is_frame_pointer(std::string_view name) { return name == "%SP" || name == "%SPL"; }

inline bool is_frame(std::string_view name) { return starts_with(name, "__local_depot"); }

// The offsets at which objects start. LLVM takes the address of each as "add.u64 %rd1, %SP, 16". Empty if the
// frame is used in any way that does not name a constant offset.
inline std::set<long long> frame_objects(const ptx_body& body) {
  std::set<long long> starts{0};
  for (const ptx_statement& statement : body.statements) {
    const token_range tokens = statement.tokens;
    if (statement.kind != statement_kind::instruction) continue;
    if (tokens.size() == 3 && is_frame_pointer(tokens[0]) && (is_frame(tokens[2]) || tokens[2] == "%SPL"))
      continue;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (is_frame(tokens[i])) return {};
      if (!is_frame_pointer(tokens[i]) || (i > 0 && tokens[i - 1] == "[")) continue;
      const bool is_sum = i == 2 && tokens.size() == 5 && starts_with(statement.word, "add.");
      const std::optional<wide> offset = is_sum ? literal_of(tokens[4]) : std::nullopt;
      if (!offset || *offset >= huge_ptx_size) return {};
      starts.insert(static_cast<long long>(*offset));
    }
  }
  return starts;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
