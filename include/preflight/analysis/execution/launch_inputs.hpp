// All that the analysis of a program depends on: the launch's shape and its arguments' bytes.
#pragma once

#include <preflight/analysis/ir/program.hpp>

#include <algorithm>
#include <tuple>
#include <vector>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

enum class argument_kind : std::uint8_t { pointer, integer, real, span, object };

struct argument_view {
  const void* value;
  unsigned bytes;
  argument_kind kind;

  // Little-endian, of at most 8 bytes.
  std::uint64_t word_at(long long offset, int count) const {
    const auto first = [&](std::size_t length) {
      std::uint64_t word = 0;
      std::memcpy(&word, static_cast<const char*>(value) + offset, length);
      return word;
    };
    // A constant length saves each cached launch a call.
    return count == 8 ? first(8) : count == 4 ? first(4) : first(static_cast<std::size_t>(count));
  }
};

// Bytes of an argument that an analysis has read.
struct argument_read {
  int argument = 0;
  int offset = 0;
  int bytes = 0;
  // If the bytes hold an address, only these bits of it affected the result.
  std::uint64_t bits_used = ~0ULL;

  auto place() const { return std::tuple(argument, offset, bytes); }
};

inline bool is_among(const argument_read& read, const std::vector<argument_read>& all) {
  return std::any_of(all.begin(), all.end(),
                     [&](const argument_read& each) { return each.place() == read.place(); });
}

struct launch_inputs {
  unsigned block[3] = {1, 1, 1};
  unsigned grid[3] = {1, 1, 1};
  unsigned cluster[3] = {1, 1, 1};
  unsigned shared_bytes = 0;
  int extern_start = -1;  // the shared address of the most aligned extern array; -1 if it is not known
  const argument_view* arguments = nullptr;  // one for each of the program's parameters, of its size
  std::vector<argument_read>
      unknown_values{};  // scalars to treat as unknown, so that the result holds for any value of them
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
