// The report as one HTML page.
#include <map>

#include "common/page.hpp"
#include "run/report/report.hpp"

namespace preflight::detail::run {
namespace {

std::string describe_sizes(const dim3& s) {
  return joined(s.x, s.y != 1 || s.z != 1 ? joined(" x ", s.y) : "", s.z != 1 ? joined(" x ", s.z) : "");
}

std::string html_reaches(const configuration_row& row) {
  std::string out;
  const auto add = [&](const std::string& what, const byte_range& reach) {
    if (reach.begin != reach.end)
      write(out, out.empty() ? "" : "<br>", what, ": bytes ", reach.begin, " to ", reach.end - 1);
  };
  for (int i = 0; i < recorded_arguments; ++i) add(joined("argument ", i + 1), row.reaches[i]);
  add("extern shared", row.shared_reach);
  return out;
}

std::string describe_line(const access_verdict& a) {
  const auto one = [](const source_location& at) { return joined(base_name(at.file.c_str()), ":", at.line); };
  if (a.source.line == 0) return joined("PTX line ", a.ptx_line);
  const bool is_inlined = a.in_kernel.line != 0 && one(a.in_kernel) != one(a.source);
  return joined(one(a.source), is_inlined ? joined(", from ", one(a.in_kernel)) : "");
}

// The table starts out open unless every access is proved or guarded.
void write_accesses(std::string& out, const std::vector<watched_access>& accesses) {
  if (accesses.empty()) return;
  constexpr const char* names[] = {"proved", "guarded", "unknown", "violated"};
  const auto rank_of = [](const watched_access& a) {
    return a.result == verdict::proved ? 0 : a.result == verdict::violated ? 3 : a.is_guarded ? 1 : 2;
  };
  std::map<int, std::size_t> counts;
  for (const watched_access& each : accesses) ++counts[rank_of(each)];
  write(out, "<details", counts.rbegin()->first > 1 ? " open" : "", "><summary>Accesses");
  for (const auto& [rank, count] : counts)
    write(out, rank == counts.begin()->first ? ": " : ", ", count, " ", names[rank]);
  out +=
      "</summary><div class=\"wide\"><table class=\"prose\"><tr><th>Line<th>Statement<th>Array<th>Verdict\n";
  for (const watched_access& each : accesses) {
    write(out, "<tr><td>", html_text(describe_line(each)), "<td><code title=\"PTX line ", each.ptx_line,
          "\">", html_text(each.statement), "</code><td>", html_text(each.array), "<td>",
          rank_of(each) < 2 ? names[rank_of(each)]
                            : joined("<b", each.result == verdict::violated ? " class=\"error\">" : ">",
                                     to_string(each.result), "</b><br>", html_text(each.message)),
          "\n");
  }
  out += "</table></div></details>\n";
}

void write_kernel(std::string& out, const kernel_total& kernel, std::size_t number) {
  const kernel_facts& facts = kernel.first.facts;
  write(out, "<h2 id=\"k", number, "\">", html_text(kernel.name), "</h2><p class=\"faint\">sm_",
        kernel.first.device.sm, ": ", facts.registers, " registers, ", facts.static_shared,
        " B static shared, ", facts.local_bytes, " B local, largest block ", facts.max_threads, ". ",
        describe_counts(kernel.launches), ".</p><pre>", html_text(kernel.descriptor_line), "</pre>\n");
  if (!kernel.why_not_checked.empty())
    write(out, "<p>Not checked: ", html_text(kernel.why_not_checked), "</p>");
  for (const std::string& remark : kernel.remarks) write(out, "<p>", html_text(remark), "</p>");
  write_accesses(out, kernel.accesses);
  if (kernel.configurations.empty()) return;
  out +=
      "<div class=\"wide\"><table><tr><th>Grid<th>Block<th>Extern shared, "
      "B<th>Launches<th>Occupancy<th>Limited by<th>Reach\n";
  for (const configuration_row& row : kernel.configurations) {
    const launch_shape& shape = row.shape;
    write(out, "<tr><td>", describe_sizes(shape.grid),
          shape.cluster.x != 0 ? joined(", clusters of ", describe_sizes(shape.cluster)) : "",
          shape.cooperative ? ", cooperative" : "", shape.overlap_previous ? ", overlapping" : "",
          &row == kernel.idle_configuration() ? " (most SMs idle)" : "", "<td>", describe_sizes(shape.block),
          "<td>", shape.shared_bytes, "<td>", row.launches, "<td>", tools::percent(row.resident), "<td>",
          tools::html_limiter(row.resident.limited_by), "<td>", html_reaches(row), "\n");
  }
  out += "</table></div>\n";
  if (const counter rest = kernel.launches_in_other_configurations())
    write(out, "<p>And ", count_of(rest, "launch"), " in other configurations.</p>\n");
}

}  // namespace

std::string as_html(const totals& run) {
  std::string out = html_start("Kernel launches");
  std::string command;
  for (const std::string& word : run.command) write(command, command.empty() ? "" : " ", word);
  write(out, "<pre>", html_text(command), "</pre><p>", headline_of(run), "</p>\n");
  for (const finding& f : run.findings) {
    write(out, "<p class=\"lines\"><b class=\"error\">Finding ", &f - run.findings.data() + 1, ", ",
          count_of(f.count, "time"), ":</b> ", html_text(f.message()),
          f.launch.empty() ? "" : "\n" + html_text(f.launch_line()), "</p>\n");
  }
  for (const finding& f : run.suppressed)
    write(out, "<p class=\"lines\"><b>Suppressed, ", count_of(f.count, "time"), ":</b> ",
          html_text(f.message()), "</p>\n");
  for (const finding& f : run.remarks) write(out, "<p><b>Remark:</b> ", html_text(f.message()), "</p>\n");
  for (const std::string& line : run.running)
    write(out, "<p><b class=\"error\">Still running:</b> ", html_text(line), "</p>\n");

  const std::vector<kernel_total>& kernels = run.kernels;
  if (kernels.empty()) return out + "</body></html>\n";
  out +=
      "<div class=\"wide\"><table><tr><th>Kernel<th>Launches<th>Checked<th>In part<th>Not "
      "checked<th>Refused<th>Grid\n";
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    write(out, "<tr><td><a href=\"#k", i, "\">", html_text(shortened(kernels[i].name)), "</a><td>",
          kernels[i].launches.all());
    for (const counter count : kernels[i].launches.of) write(out, "<td>", count);
    write(out, "<td>", kernels[i].idle_configuration() ? "leaves most SMs idle" : "", "\n");
  }
  out += "</table></div>\n";
  for (std::size_t i = 0; i < kernels.size(); ++i) write_kernel(out, kernels[i], i);
  return out + "</body></html>\n";
}

}  // namespace preflight::detail::run
