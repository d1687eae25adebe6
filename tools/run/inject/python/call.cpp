#include "run/inject/python/call.hpp"

#include <algorithm>
#include <charconv>

namespace preflight::detail::run {
namespace {

std::string_view take_field(std::string_view& text) {
  const std::string_view field = text.substr(0, text.find('\0'));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

template <class Integer = long long>
Integer take_integer(std::string_view& text) {
  const std::string_view field = take_field(text);
  Integer number = 0;
  std::from_chars(field.data(), field.data() + field.size(), number);
  return number;
}

template <class Enumeration>
Enumeration take_letter(std::string_view& text) {
  const std::string_view field = take_field(text);
  return static_cast<Enumeration>(field.empty() ? ' ' : field[0]);
}

void take_array(std::string_view& text, python_value& value) {
  analysis::framework_array& array = value.array;
  value.address = take_integer<unsigned long long>(text);
  const auto storage = take_integer<unsigned long long>(text);
  const long long storage_bytes = take_integer(text);
  if (storage != 0) array.storage = {storage, storage + storage_bytes};
  array.view.begin = value.address + take_integer(text);
  array.view.end = value.address + take_integer(text);
  array.item_bytes = std::max(take_integer(text), 1LL);
  array.is_contiguous = take_integer(text) != 0;
  array.dtype = take_field(text);
  array.shape = take_field(text);
  array.name = take_field(text);
  value.declared_type = take_field(text);
}

}  // namespace

python_call::python_call(std::string_view& text)
    : file(take_field(text)),
      line(take_integer<int>(text)),
      paired(take_letter<pairing>(text)),
      is_frameworks_own(take_integer(text) != 0),
      value_count(take_integer<std::size_t>(text)) {}

std::vector<python_value> python_values(std::string_view text) {
  std::vector<python_value> all;
  while (!text.empty()) {
    python_value& value = all.emplace_back();
    value.kind = take_letter<python_kind>(text);
    if (value.is_array()) {
      take_array(text, value);
    } else if (value.kind != python_kind::pointer) {
      value.bytes = take_integer<std::size_t>(text);
      value.alignment = std::max(take_integer<std::size_t>(text), std::size_t{1});
      value.bits = take_integer<int>(text);
      value.array.dtype = take_field(text);
    }
  }
  return all;
}

python_kernel::python_kernel(std::string_view text)
    : ptx(take_field(text)),
      source(take_field(text)),
      file(take_field(text)),
      line(take_integer(text)),
      compiled_line(take_integer(text)),
      line_count(take_integer(text)) {}

}  // namespace preflight::detail::run
