// Bounds-checked reads for the binary readers. A bad read records the first fault, and returns zeros.
#pragma once

#include <preflight/support/strings.hpp>

#include <cstdint>
#include <cstring>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class read_fault_kind {
  none,
  truncated,  // the input certainly ends too soon
  damaged,    // the input contradicts itself
  unknown,    // the input may be valid, in a format that the reader does not know
};

// The first problem that a reader found. Readers record it and never throw. Converts to true if set.
struct read_fault {
  read_fault_kind kind = read_fault_kind::none;
  std::string why;

  explicit operator bool() const { return kind != read_fault_kind::none; }

  void note(read_fault_kind found, std::string reason) {
    if (kind == read_fault_kind::none) *this = {found, std::move(reason)};
  }
};

// Returns a range of `bytes`, or records a fault. `what` names the range in the fault's message.
inline std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size,
                              const char* what, read_fault& fault) {
  if (offset <= bytes.size() && size <= bytes.size() - offset) return bytes.substr(offset, size);
  if (!fault) fault.note(read_fault_kind::truncated, std::string(what) + " lies past the end");
  return {};
}

template <class T>
T read_at(std::string_view bytes, std::uint64_t offset, const char* what, read_fault& fault) {
  T value{};  // NOLINT(bugprone-invalid-enum-default-initialization)
  const std::string_view part = slice(bytes, offset, sizeof(T), what, fault);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
  if (!part.empty()) std::memcpy(&value, part.data(), sizeof(T));
  return value;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
