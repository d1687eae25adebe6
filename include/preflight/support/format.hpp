// String formatting for messages and reports, in the opt-in headers and the tools.
#pragma once

#include <preflight/support/strings.hpp>

#include <algorithm>
#include <initializer_list>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// One part of a message: text or an integer.
struct message_part {
  message_part(std::string_view given) : text(given) {}
  message_part(const std::string& given) : text(given) {}
  message_part(const char* given) : text(given) {}
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  message_part(Integer given) : number(static_cast<long long>(given)), is_number(true) {}

  std::string_view text;
  long long number = 0;
  bool is_number = false;
};

// Not inlined, to save compile time at its many call sites.
__attribute__((noinline)) inline void append(std::string& out, std::initializer_list<message_part> parts) {
  for (const message_part& part : parts)
    out += part.is_number ? std::to_string(part.number) : std::string(part.text);
}

template <class... Parts>
void write(std::string& out, const Parts&... parts) {
  append(out, {parts...});
}

template <class... Parts>
std::string joined(const Parts&... parts) {
  std::string out;
  append(out, {parts...});
  return out;
}

// Formats a count with its noun: "1 launch", "2 launches"
inline std::string count_of(unsigned long long count, std::string_view noun) {
  return joined(count, " ", noun,
                count == 1                                      ? ""
                : ends_with(noun, "ch") || ends_with(noun, "s") ? "es"
                                                                : "s");
}

// Consumes the first line of `text`, and returns it without its newline.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

inline std::string right_aligned(const std::string& text, std::size_t width) {
  return std::string(width - std::min(width, text.size()), ' ') + text;
}

// Truncates a name for a one-line summary: Thrust's and PyTorch's kernel names can fill pages.
inline std::string shortened(const std::string& name) {
  std::size_t length = 100;
  if (name.size() <= length) return name;
  while (length > 0 && (name[length] & 0xC0) == 0x80) --length;  // do not split a UTF-8 character
  return name.substr(0, length) + "...";
}

// Returns the length of the UTF-8 character at the start of `text`, or 0 if it is invalid.
inline std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t at) {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
  };
  const int first = byte(0);
  if (first < 0x80) return 1;
  const std::size_t length = first < 0xC2 || first > 0xF4 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates, and code points past U+10FFFF.
  if (byte(1) < (first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0)) return 0;
  if (byte(1) > (first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xFF)) return 0;
  for (std::size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xC0) != 0x80) return 0;
  }
  return length;
}

// Replaces each invalid byte with U+FFFD, since a path may hold any bytes.
inline std::string as_utf8(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    out += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
