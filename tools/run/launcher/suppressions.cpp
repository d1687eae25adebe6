#include "run/launcher/suppressions.hpp"

#include <preflight/binary/symbol.hpp>
#include <preflight/check/status.hpp>
#include <preflight/support/format.hpp>

#include <fnmatch.h>

#include "run/launcher/command_line.hpp"

namespace preflight::detail::run {
namespace {

constexpr const char* blanks = " \t";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string> all_kinds() {
  std::vector<std::string> kinds{"*",         "before_launch", "refused",       "fault",
                                 "unwritten", "guard",         not_checked_kind};
  for (int code = 1; code <= static_cast<int>(errc::uninitialised); ++code)
    kinds.emplace_back(to_string(static_cast<errc>(code)));
  return kinds;
}

std::string text_in(const std::string& file) {
  constexpr std::size_t max_bytes = 1 << 20;
  std::string text;
  const int error = append_file(file, text, max_bytes);
  if (error == EFBIG) throw fatal_error(joined(file, " is over the 1 MiB that --suppress reads."));
  if (error != 0) throw_errno(file + " cannot be read", error);
  if (text.find('\0') != std::string::npos)
    throw fatal_error(joined(file, " has NUL bytes, as UTF-16 does. Save it as UTF-8."));
  if (starts_with(text, "\xEF\xBB\xBF")) text.erase(0, 3);
  if (contains(text, "\n")) erase_all(text, "\r");
  std::replace(text.begin(), text.end(), '\r', '\n');
  return text;
}

}  // namespace

suppression_list::suppression_list(const std::vector<std::string>& files) {
  for (const std::string& file : files) read(file);
}

void suppression_list::read(const std::string& file) {
  const std::vector<std::string> kinds = all_kinds();
  const std::string text = text_in(file);
  int number = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string place = joined(file, ":", ++number);
    std::string_view line = take_line(rest);
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    if (std::any_of(line.begin(), line.end(), [](unsigned char c) { return c > '~'; }))
      throw fatal_error(
          joined(place, ": a character is not ASCII, such as a no-break space or a curly quote."));
    const std::size_t blank = line.find_last_of(blanks);
    if (blank == std::string_view::npos)
      throw fatal_error(
          joined(place, ": a line needs a kernel and a kind, such as \"fill pointer\" or \"fill *\"."));
    const std::string pattern(trimmed(line.substr(0, blank)));
    const std::string kind(line.substr(blank + 1));
    if (pattern == "version" && is_digit(kind[0])) {
      if (kind != "1")
        throw fatal_error(joined(place, ": this release reads version 1, and not ", kind, "."));
      continue;
    }
    if (std::count(kinds.begin(), kinds.end(), kind) == 0) {
      std::string list;
      for (const std::string& each : kinds) write(list, list.empty() ? "" : ", ", each);
      throw fatal_error(
          joined(place, ": ", kind, " is no kind. A line has a kernel, and then one of ", list, "."));
    }
    entries_.push_back({pattern, kind, place});
  }
}

bool suppression_list::matches(const std::string& symbol, std::initializer_list<std::string_view> kinds) {
  const std::string name = kernel_source_name(symbol);
  const std::string names[] = {name, name.substr(0, name.find('<')), bare_name(name), symbol};
  bool is_matched = false;
  for (entry& each : entries_) {
    const auto is_named = [&](const std::string& text) {
      return fnmatch(each.pattern.c_str(), text.c_str(), 0) == 0;
    };
    if ((each.kind == "*" || std::count(kinds.begin(), kinds.end(), each.kind) != 0) &&
        std::any_of(std::begin(names), std::end(names), is_named))
      each.is_used = is_matched = true;
  }
  return is_matched;
}

std::vector<std::string> suppression_list::unused() const {
  std::vector<std::string> all;
  for (const entry& each : entries_) {
    if (!each.is_used) all.push_back(joined(each.place, ": ", each.pattern, " ", each.kind));
  }
  return all;
}

}  // namespace preflight::detail::run
