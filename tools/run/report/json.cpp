// The report as JSON.
#include "common/json.hpp"

#include "run/report/report.hpp"

namespace preflight::detail::run {
namespace {

using namespace tools;

// Raise this when a field goes or changes its meaning. Adding one does not raise it.
constexpr int json_version = 1;

std::string json_sizes(const dim3& sizes) { return joined("[", sizes.x, ", ", sizes.y, ", ", sizes.z, "]"); }

std::string json_reach(const byte_range& reach) {
  return reach.begin == reach.end ? "null"
                                  : joined("{\"begin\": ", reach.begin, ", \"end\": ", reach.end, "}");
}

std::string json_counts(const launch_counts& counts) {
  return joined("{\"all\": ", counts.all(), ", \"judged\": ", counts.of[checked],
                ", \"judged_in_part\": ", counts.of[checked_in_part],
                ", \"not_judged\": ", counts.of[not_checked], ", \"refused\": ", counts.of[refused],
                ", \"guarded\": ", counts.guarded, "}");
}

std::string json_configuration(const kernel_total& kernel, const configuration_row& row) {
  const launch_shape& shape = row.shape;
  const std::vector<byte_range> reaches(
      row.reaches, row.reaches + std::clamp(kernel.first.argument_count, 0, recorded_arguments));
  return json_object("        ", {
                                     {"grid", json_sizes(shape.grid)},
                                     {"block", json_sizes(shape.block)},
                                     {"cluster", shape.cluster.x != 0 ? json_sizes(shape.cluster) : "null"},
                                     {"extern_shared_bytes", shape.shared_bytes},
                                     {"cooperative", json_bool(shape.cooperative)},
                                     {"overlaps_previous", json_bool(shape.overlap_previous)},
                                     {"launches", row.launches},
                                     {"occupancy", joined("{", json_occupancy(row.resident), "}")},
                                     {"leaves_most_sms_idle", json_bool(kernel.leaves_most_sms_idle(row))},
                                     {"shared_reach", json_reach(row.shared_reach)},
                                     {"reach", json_array(reaches, "          ", json_reach)},
                                 });
}

std::string json_source(const source_location& at) {
  return at.line == 0 ? "null" : joined("{\"file\": ", json_string(at.file), ", \"line\": ", at.line, "}");
}

// On one line, since a kernel may have thousands.
std::string json_access(const watched_access& a) {
  std::string calls;
  for (const int line : a.call_lines) write(calls, calls.empty() ? "" : ", ", line);
  const std::string witness =
      joined("{\"thread\": ", json_sizes(a.witness.thread), ", \"block\": ", json_sizes(a.witness.block),
             ", \"bytes\": ", json_reach(a.witness.bytes), "}");
  return joined("{\"verdict\": ", json_string(to_string(a.result)),
                ", \"guarded\": ", json_bool(a.is_guarded), ", \"kind\": ", json_string(to_string(a.kind)),
                ", \"source\": ", json_source(a.source), ", \"in_kernel\": ", json_source(a.in_kernel),
                ", \"statement\": ", json_string(a.statement), ", \"ptx_line\": ", a.ptx_line,
                ", \"call_lines\": [", calls, "], \"array\": ", json_string_or_null(a.array),
                ", \"argument\": ", a.argument != 0 ? joined(a.argument) : "null",
                ", \"reason\": ", a.result == verdict::unknown ? json_string(to_string(a.reason)) : "null",
                ", \"witness\": ", a.result == verdict::violated ? witness : "null",
                ", \"message\": ", json_string_or_null(a.message), "}");
}

std::string json_kernel(const kernel_total& kernel) {
  constexpr const char* indent = "      ";
  const kernel_facts& facts = kernel.first.facts;
  const device_facts& device = kernel.first.device;
  return json_object(
      "    ", {
                  {"name", json_string(kernel.name)},
                  {"symbol", json_string(kernel.symbol)},
                  {"is_own", json_bool(kernel.first.is_user_kernel)},
                  {"architecture", json_string(joined("sm_", device.sm))},
                  {"sm_count", device.sm_count},
                  {"descriptor_line", json_string(kernel.descriptor_line)},
                  {"registers", facts.registers},
                  {"static_shared_bytes", facts.static_shared},
                  {"local_bytes", facts.local_bytes},
                  {"largest_block", facts.max_threads},
                  {"launches", json_counts(kernel.launches)},
                  {"why_not_judged", json_string_or_null(kernel.why_not_checked)},
                  {"thread_gap", json_string_or_null(kernel.thread_gap)},
                  {"remarks", json_array(kernel.remarks, indent, json_string)},
                  {"accesses", json_array(kernel.accesses, indent, json_access)},
                  {"configurations",
                   json_array(kernel.configurations, indent,
                              [&](const configuration_row& row) { return json_configuration(kernel, row); })},
                  {"launches_in_other_configurations", kernel.launches_in_other_configurations()},
              });
}

std::string json_finding(const finding& f) {
  return json_object(
      "    ", {
                  {"kind", json_string(f.kind_name())},
                  {"code", json_string(to_string(f.code))},
                  {"kernel", json_string_or_null(f.kernel)},
                  {"site", json_string_or_null(f.site.substr(std::min(f.site.size(), std::strlen(" at "))))},
                  {"call", json_source(f.call)},
                  {"source", json_source(f.source)},
                  {"message", json_string(f.message())},
                  {"launch", json_string_or_null(f.launch)},
                  {"count", f.count},
                  {"stopped_accesses", f.stopped_accesses},
              });
}

}  // namespace

std::string as_json(const totals& run, int exit_status) {
  return json_object("",
                     {
                         {"version", json_version},
                         {"command", json_array(run.command, "  ", json_string)},
                         {"exit_status", exit_status},
                         {"processes", run.processes},
                         {"launches", json_counts(run.launches())},
                         {"graph_launches", run.graph_launches},
                         {"launches_left_out", run.unwatched_launches},
                         {"findings", json_array(run.findings, "  ", json_finding)},
                         {"suppressed", json_array(run.suppressed, "  ", json_finding)},
                         {"unused_suppressions", json_array(run.unused_suppressions, "  ", json_string)},
                         {"remarks", json_array(run.remarks, "  ", json_finding)},
                         {"running", json_array(run.running, "  ", json_string)},
                         {"kernels", json_array(run.kernels, "  ", json_kernel)},
                     }) +
         "\n";
}

}  // namespace preflight::detail::run
