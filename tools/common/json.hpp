// Writes JSON.
#pragma once

#include <preflight/check/limit.hpp>
#include <preflight/support/format.hpp>

namespace preflight::detail::tools {

inline std::string json_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : as_utf8(text)) {
    if (static_cast<unsigned char>(c) < ' ') {
      out += {'\\', 'u', '0', '0', "01"[c >> 4], "0123456789abcdef"[c & 15]};
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
  }
  return out + "\"";
}

inline std::string json_string_or_null(std::string_view text) {
  return text.empty() ? "null" : json_string(text);
}

inline const char* json_bool(bool value) { return value ? "true" : "false"; }

// An item on each line. `indent` is that of the line on which the array starts.
template <class Items, class Spell>
std::string json_array(const Items& items, std::string_view indent, Spell spell) {
  std::string out;
  for (const auto& item : items) write(out, out.empty() ? "[\n" : ",\n", indent, "  ", spell(item));
  return out.empty() ? "[]" : joined(out, "\n", indent, "]");
}

struct json_field {
  const char* name;
  message_part value;  // JSON already
};

// A field on each line.
inline std::string json_object(std::string_view indent, std::initializer_list<json_field> fields) {
  std::string out;
  for (const json_field& field : fields)
    write(out, out.empty() ? "{\n" : ",\n", indent, "  \"", field.name, "\": ", field.value);
  return joined(out, "\n", indent, "}");
}

// The fields of an occupancy, without braces.
inline std::string json_occupancy(const occupancy& o) {
  char fraction[32];
  std::snprintf(fraction, sizeof(fraction), "%.6g", o.fraction);
  return joined("\"blocks_per_sm\": ", o.blocks_per_sm, ", \"warps_per_sm\": ", o.warps_per_sm,
                ", \"fraction\": ", fraction, ", \"limited_by\": ", json_string(to_string(o.limited_by)));
}

}  // namespace preflight::detail::tools
