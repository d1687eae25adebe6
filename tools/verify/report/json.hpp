// The report as JSON.
#pragma once

#include "verify/report/entries.hpp"

namespace preflight::detail::verify {

// Raise this when a field goes or changes its meaning. Adding one does not raise it.
inline constexpr int json_version = 1;

inline std::string json_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      out += {'\\', 'u', '0', '0', "01"[c >> 4], "0123456789abcdef"[c & 15]};
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
  }
  return out + "\"";
}

inline const char* json_bool(bool value) { return value ? "true" : "false"; }

template <class Items, class Spell>
std::string json_array(const Items& items, std::string_view indent, Spell spell) {
  std::string out;
  for (const auto& item : items) write(out, out.empty() ? "[\n" : ",\n", indent, "  ", spell(item));
  return out.empty() ? "[]" : joined(out, "\n", indent, "]");
}

inline std::string json_block(const block_occupancy& block) {
  char fraction[32];
  std::snprintf(fraction, sizeof(fraction), "%.6g", block.resident.fraction);
  const limit limiter = block.resident.limited_by;
  return joined(
      "{\"threads\": ", block.threads, ", \"extern_shared_bytes\": ", block.extern_bytes,
      ", \"allowed\": ", json_bool(block.is_allowed), ", \"blocks_per_sm\": ", block.resident.blocks_per_sm,
      ", \"warps_per_sm\": ", block.resident.warps_per_sm, ", \"fraction\": ", fraction, ", \"limited_by\": ",
      json_string(limiter == limit::shared_memory ? "shared_memory" : detail::name_of(limiter)), "}");
}

inline std::string json_entry(const report_entry& entry) {
  constexpr const char* indent = "      ";
  const kernel_build& build = *entry.build;
  const auto if_compiled = [&](int value) { return build.has_machine_code ? joined(value) : "null"; };
  std::string out;
  const auto field = [&](const char* name, const std::string& value) {
    write(out, out.empty() ? "{\n" : ",\n", indent, "\"", name, "\": ", value);
  };
  field("name", json_string(entry.kernel->name));
  field("symbol", json_string(entry.kernel->symbol));
  field("location", json_string(entry.location));
  field("architecture", json_string(build.architecture));
  field("has_descriptor", json_bool(entry.has_descriptor()));
  field("descriptor_line", json_string(entry.descriptor_line));
  field("registers", if_compiled(build.facts.registers));
  field("static_shared_bytes", joined(build.facts.static_shared));
  field("local_bytes", if_compiled(build.facts.local_bytes));
  field("barriers", if_compiled(build.facts.barriers));
  field("largest_block", if_compiled(build.facts.max_threads));
  field("uses_extern_shared", json_bool(!build.extern_array.empty()));
  field("spills", build.has_machine_code ? json_bool(build.spills) : "null");
  field("remarks", json_array(remarks_on(entry), indent, json_string));
  field("occupancy", json_array(entry.blocks, indent, json_block));
  return out + "\n    }";
}

inline std::string json_finding(const finding& f) {
  return joined("{\"severity\": ", json_string(name_of(f.level)), ", \"location\": ", json_string(f.location),
                ", \"kernel\": ", f.kernel.empty() ? "null" : json_string(f.kernel),
                ", \"message\": ", json_string(f.message), "}");
}

inline std::string as_json(const std::vector<report_entry>& entries, const std::vector<finding>& findings) {
  return joined("{\n  \"version\": ", json_version,
                ",\n  \"findings\": ", json_array(findings, "  ", json_finding),
                ",\n  \"kernels\": ", json_array(entries, "  ", json_entry), "\n}\n");
}

}  // namespace preflight::detail::verify
