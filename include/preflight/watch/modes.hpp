// Reads PREFLIGHT_CHECK, PREFLIGHT_GUARDS and PREFLIGHT_TRACE from the environment, once.
#pragma once

#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class setting { off, on, misspelt };

// `value` may be null. Case and surrounding white space are ignored.
PREFLIGHT_COLD inline setting parse_setting(const char* value) noexcept {
  char word[16] = {};
  char more = 0;
  const int words = value ? std::sscanf(value, " %15s %c", word, &more) : 0;
  if (words < 1) return setting::off;
  for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  constexpr const char* spellings[] = {"0", "1", "off", "on", "false", "true", "no", "yes", "n", "y"};
  for (unsigned i = 0; words == 1 && i < sizeof(spellings) / sizeof(spellings[0]); ++i) {
    if (std::strcmp(word, spellings[i]) == 0) return i % 2 == 0 ? setting::off : setting::on;
  }
  return setting::misspelt;
}

struct modes {
  PREFLIGHT_INLINE modes() = default;

  bool any = false;
  const char* misspelt = nullptr;  // the variable's name
  bool check = read("PREFLIGHT_CHECK");
  bool trace = read("PREFLIGHT_TRACE");
  bool guards = read_guards();

 private:
  // It is on unless it is set, and by itself starts no mode.
  PREFLIGHT_COLD bool read_guards() noexcept {
    const char* const given = std::getenv("PREFLIGHT_GUARDS");
    const setting value = given && *given != '\0' ? parse_setting(given) : setting::on;
    if (value == setting::misspelt && check) misspelt = "PREFLIGHT_GUARDS";
    return value != setting::off;
  }

  PREFLIGHT_COLD bool read(const char* variable) noexcept {
    const setting value = parse_setting(std::getenv(variable));
    any = any || value != setting::off;
    if (value == setting::misspelt) misspelt = variable;
    return value == setting::on;
  }
};

PREFLIGHT_HOT inline const modes& the_modes() noexcept {
  static const modes read;
  return read;
}

// An invalid value refuses launches: guessing "off" would let the user rely on checks that never ran.
PREFLIGHT_COLD inline void explain_invalid_setting(text& why, const char* variable) noexcept {
  const char* const value = std::getenv(variable);
  why.add(
      "%s is \"%s\", which is neither on nor off. Set it to 1, on, true or yes, or to 0, off, false or no.",
      variable, value ? value : "");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
