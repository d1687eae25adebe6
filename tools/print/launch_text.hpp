// A launch written as text, for preflight-print and for the tests that are data:
//
//     grid=4,2 block=64 shared=256 cluster=2 [4000] null 1000 0.5
//
// [4000] is a pointer to that many bytes, and [4000]+4 one that points 4 B into them. Sizes default to 1, and
// `shared` to 0.
#pragma once

#include <preflight/binary/ptx_variables.hpp>

#include <cstring>
#include <sstream>
#include <stdexcept>

namespace preflight::detail::tools {

struct text_argument {
  std::uint64_t bits = 0;  // of a scalar; for a pointer, its offset
  long long length = -1;   // of a pointer's array
  bool is_pointer = false;
};

struct text_launch {
  unsigned grid[3] = {1, 1, 1};
  unsigned block[3] = {1, 1, 1};
  unsigned cluster[3] = {1, 1, 1};
  unsigned shared_bytes = 0;
  std::vector<text_argument> arguments;
};

// Throws std::invalid_argument unless `text` is one number.
template <class Number>
Number parse_number(const std::string& text) {
  Number number{};
  std::istringstream in(text);
  if (!(in >> number) || in.peek() != EOF) throw std::invalid_argument("\"" + text + "\" is not a number");
  return number;
}

inline void parse_lengths(const std::string& text, unsigned (&lengths)[3]) {
  std::istringstream in(text);
  int axis = 0;
  for (std::string each; std::getline(in, each, ','); ++axis) {
    const auto length = parse_number<int>(each);
    if (axis == 3 || length < 1)
      throw std::invalid_argument("\"" + text + "\" is not one to three positive lengths");
    lengths[axis] = length;
  }
}

inline text_argument parse_argument(const std::string& text, const ptx_variable& parameter) {
  if (parameter.bytes > 8) throw std::invalid_argument(parameter.name + " is a struct of over 8 bytes");
  if (text == "null") return {0, -1, true};
  if (const std::size_t close = text.find(']'); text[0] == '[' && close != std::string::npos) {
    const long long offset = close + 1 < text.size() ? parse_number<long long>(text.substr(close + 1)) : 0;
    return {static_cast<std::uint64_t>(offset), parse_number<long long>(text.substr(1, close - 1)), true};
  }
  if (!contains(text, ".")) return {static_cast<std::uint64_t>(parse_number<long long>(text))};
  text_argument real;
  const auto twice = parse_number<double>(text);
  const auto single = static_cast<float>(twice);
  std::memcpy(&real.bits, parameter.bytes == 4 ? static_cast<const void*>(&single) : &twice, parameter.bytes);
  return real;
}

// Throws std::invalid_argument, with the cause.
inline text_launch parse_launch(const std::string& text, const std::vector<ptx_variable>& parameters) {
  text_launch launch;
  std::vector<std::string> arguments;
  std::istringstream in(text);
  for (std::string word; in >> word;) {
    const std::string value = word.substr(word.find('=') + 1);
    if (starts_with(word, "grid=") || starts_with(word, "block=") || starts_with(word, "cluster=")) {
      parse_lengths(value, word[0] == 'g' ? launch.grid : word[0] == 'b' ? launch.block : launch.cluster);
    } else if (starts_with(word, "shared=")) {
      launch.shared_bytes = parse_number<unsigned>(value);
    } else {
      arguments.push_back(word);
    }
  }
  if (arguments.size() != parameters.size()) {
    throw std::invalid_argument("the kernel has " + std::to_string(parameters.size()) +
                                " parameters, and the launch " + std::to_string(arguments.size()) +
                                " arguments");
  }
  for (std::size_t i = 0; i < arguments.size(); ++i)
    launch.arguments.push_back(parse_argument(arguments[i], parameters[i]));
  return launch;
}

}  // namespace preflight::detail::tools
