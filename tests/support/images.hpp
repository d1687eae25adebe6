// The images that the build makes of image_kernels.cu, and ways to spoil them.
#pragma once

#include <fstream>
#include <iterator>
#include <string>

#ifndef IMAGE_DIR
#define IMAGE_DIR "."
#define IMAGE_SOURCES "."
#endif

inline std::string image_path(const std::string& format) { return IMAGE_DIR "/kernels." + format; }

inline std::string read_image(const std::string& format) {
  std::ifstream file(image_path(format), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

inline std::string with_crlf(const std::string& text) {
  std::string out;
  for (const char c : text) out += c == '\n' ? std::string("\r\n") : std::string(1, c);
  return out;
}

// For ASCII text.
inline std::string as_utf16(const std::string& text) {
  std::string out = "\xFF\xFE";
  for (const char c : text) out += {c, '\0'};
  return out;
}

// Replaces the first `start` and the rest of its line.
inline std::string with_line(std::string text, const std::string& start, const std::string& line) {
  const std::size_t at = text.find(start);
  return text.replace(at, text.find('\n', at) - at, line);
}
