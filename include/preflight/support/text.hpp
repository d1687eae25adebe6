// Builds messages without <string>, which costs half a second in every file that includes it.
#pragma once

#include <preflight/support/compiler.hpp>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A growable string. If allocation fails, it keeps its contents and drops the new text.
class text {
 public:
  PREFLIGHT_INLINE text() = default;
  text(const text&) = delete;
  text& operator=(const text&) = delete;
  PREFLIGHT_COLD ~text() { std::free(data_); }

  // NOLINTNEXTLINE(modernize-avoid-variadic-functions): one body for every message compiles fastest
  PREFLIGHT_COLD __attribute__((format(printf, 2, 3))) void add(const char* format, ...) noexcept {
    va_list values;
    va_start(values, format);
    const int length = std::vsnprintf(nullptr, 0, format, values);
    va_end(values);
    void* const grown = length < 0 ? nullptr : std::realloc(data_, size_ + length + 1);
    if (!grown) return;
    data_ = static_cast<char*>(grown);
    va_start(values, format);
    size_ += std::vsnprintf(data_ + size_, length + 1, format, values);
    va_end(values);
  }

  // Appends a name without its unnamed namespaces, which each compiler spells differently.
  PREFLIGHT_COLD void add_name(const char* name, const char* end) noexcept {
    const char* const unnamed[] = {"_GLOBAL__N_", "_INTERNAL_", "{anonymous}", "(anonymous namespace)"};
    for (const char* at = name; at < end; ++at) {
      // Match only at the start of an identifier.
      if (at > name && !std::strchr(" ,:<(&", at[-1])) continue;
      for (const char* const start : unnamed) {
        const char* const scope =
            std::strncmp(at, start, std::strlen(start)) == 0 ? std::strstr(at, "::") : nullptr;
        if (!scope || scope >= end || at < name) continue;
        add("%.*s", static_cast<int>(at - name), name);
        name = scope + 2;
      }
    }
    add("%.*s", static_cast<int>(end - name), name);
  }

  // Appends the name from a __PRETTY_FUNCTION__ of the form "... [with Named = name]".
  PREFLIGHT_COLD void add_name(spelling spelled) noexcept {
    const char* name = std::strstr(spelled(), "Named = ");
    if (!name) return add("?");
    name += std::strlen("Named = ");
    if (*name == '&') ++name;
    add_name(name, name + std::strlen(name) - 1);
  }

  PREFLIGHT_COLD const char* c_str() const noexcept { return data_ ? data_ : ""; }
  PREFLIGHT_INLINE bool empty() const noexcept { return size_ == 0; }

 private:
  char* data_ = nullptr;
  std::size_t size_ = 0;
};

PREFLIGHT_COLD inline const char* base_name(const char* path) noexcept {
  const char* const slash = std::strrchr(path, '/');
  return slash ? slash + 1 : path;
}

// Formats a `wide`, since printf has no format for 128 bits.
class decimal {
 public:
  PREFLIGHT_COLD explicit decimal(const wide& given) noexcept {
    wide value = given;
    const bool negative = value < 0;
    if (negative) value = -value;
    do {
      digits_[--first_] = static_cast<char>('0' + value % 10);
      value /= 10;
    } while (value != 0);
    if (negative) digits_[--first_] = '-';
  }

  PREFLIGHT_INLINE const char* c_str() const noexcept { return digits_ + first_; }

 private:
  char digits_[42] = {};
  int first_ = sizeof(digits_) - 1;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
