// The report as JSON.
#pragma once

#include "common/json.hpp"
#include "verify/read/stored_report.hpp"
#include "verify/report/entries.hpp"

namespace preflight::detail::verify {

inline std::string json_block(const block_occupancy& block) {
  return joined("{\"threads\": ", block.threads, ", \"extern_shared_bytes\": ", block.extern_bytes,
                ", \"allowed\": ", json_bool(block.is_allowed), ", ", json_occupancy(block.resident), "}");
}

inline std::string json_entry(const report_entry& entry) {
  constexpr const char* indent = "      ";
  const kernel_build& build = *entry.build;
  const auto if_compiled = [&](int value) { return build.has_machine_code ? joined(value) : "null"; };
  return json_object("    ", {
                                 {"name", json_string(entry.kernel->name)},
                                 {"symbol", json_string(entry.kernel->symbol)},
                                 {"location", json_string(entry.location)},
                                 {"architecture", json_string(build.architecture)},
                                 {"has_descriptor", json_bool(entry.has_descriptor())},
                                 {"descriptor_line", json_string(entry.descriptor_line)},
                                 {"registers", if_compiled(build.facts.registers)},
                                 {"static_shared_bytes", build.facts.static_shared},
                                 {"local_bytes", if_compiled(build.facts.local_bytes)},
                                 {"barriers", if_compiled(build.facts.barriers)},
                                 {"largest_block", if_compiled(build.facts.max_threads)},
                                 {"uses_extern_shared", json_bool(!build.extern_array.empty())},
                                 {"spills", build.has_machine_code ? json_bool(build.spills) : "null"},
                                 {"remarks", json_array(remarks_on(entry), indent, json_string)},
                                 {"occupancy", json_array(entry.blocks, indent, json_block)},
                             });
}

inline std::string json_finding(const finding& f) {
  return joined("{\"severity\": ", json_string(name_of(f.level)), ", \"location\": ", json_string(f.location),
                ", \"kernel\": ", json_string_or_null(f.kernel), ", \"message\": ", json_string(f.message),
                "}");
}

inline std::string as_json(const std::vector<report_entry>& entries, const std::vector<finding>& findings) {
  return joined("{\n  \"version\": ", json_version,
                ",\n  \"findings\": ", json_array(findings, "  ", json_finding),
                ",\n  \"kernels\": ", json_array(entries, "  ", json_entry), "\n}\n");
}

}  // namespace preflight::detail::verify
