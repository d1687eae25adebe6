// The report as one HTML page that loads nothing and runs no script.
#pragma once

#include "verify/report/entries.hpp"

namespace preflight::detail::verify {

inline std::string html_text(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (contains("&<>\"'", {&c, 1})) {
      write(out, "&#", static_cast<long long>(c), ";");
    } else {
      out += c;
    }
  }
  return out;
}

// The classes l0 to l4 follow pf::limit.
inline constexpr const char* html_head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Kernel occupancy</title><style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 2em auto; padding: 0 1em }
h2 { font: 600 17px ui-monospace, monospace; margin: 2em 0 0; padding-top: 1em; border-top: 1px solid #8885 }
h2, td:first-child, pre, li, p { overflow-wrap: anywhere }
pre { background: #8882; padding: .6em .8em; border-radius: 4px; white-space: pre-wrap; user-select: all }
table { border-collapse: collapse; width: 100% }
th, td { padding: .25em .6em; text-align: right; border-bottom: 1px solid #8884 }
th:first-child, td:first-child, th:last-child, td:last-child { text-align: left }
td:last-child { white-space: nowrap }
td:first-child { font-family: ui-monospace, monospace; min-width: 12em }
.wide { overflow-x: auto }
.charts { display: flex; flex-wrap: wrap; gap: 1em 2em }
figure { margin: 0; width: 570px; max-width: 100% }
svg { width: 100%; font-size: 12px; fill: currentColor }
line { stroke: #8885 }
.faint, figure p { opacity: .7; margin: .2em 0 }
.barred { opacity: .3 }
.error { color: #d5392b }
i { display: inline-block; width: .8em; height: .8em; margin-right: .35em; background: currentColor }
.l0 { color: #0072b2 } .l1 { color: #8a5cd6 } .l2 { color: #e69f00 } .l3 { color: #009e73 } .l4 { color: #cc79a7 }
</style></head><body><h1>Kernel occupancy</h1>
)";

inline std::string html_limiter(limit limiter) {
  return joined("<i class=\"l", static_cast<int>(limiter), "\"></i>", detail::name_of(limiter));
}

inline void write_chart(std::string& out, const report_entry& entry) {
  constexpr int left = 40;
  constexpr int bottom = 150;
  constexpr int height = 140;
  constexpr int bar_width = 13;
  const auto x_of = [](int threads) { return left + threads / 2; };
  out += "<svg viewBox=\"0 0 570 188\" role=\"img\" aria-label=\"Occupancy by block size\">";
  for (int share = 0; share <= 100; share += 25) {
    const int y = bottom - height * share / 100;
    write(out, "<line x1=\"", left, "\" x2=\"562\" y1=\"", y, "\" y2=\"", y, "\"/><text x=\"36\" y=\"", y + 4,
          "\" text-anchor=\"end\">", share, "%</text>");
  }
  for (const int threads : {32, 128, 256, 384, 512, 640, 768, 896, 1024}) {
    write(out, "<text x=\"", x_of(threads), "\" y=\"166\" text-anchor=\"middle\">", threads, "</text>");
  }
  out += "<text x=\"300\" y=\"184\" text-anchor=\"middle\">threads per block</text>";
  for (const block_occupancy& block : entry.blocks) {
    const occupancy& o = block.resident;
    const int bar = std::max(2, share_of(o, height));
    write(out, "<rect class=\"l", static_cast<int>(o.limited_by), block.is_allowed ? "" : " barred",
          "\" x=\"", x_of(block.threads) - bar_width / 2, "\" y=\"", bottom - bar, "\" width=\"", bar_width,
          "\" height=\"", bar, "\"><title>", block.threads, " threads: ", percent(o), ", ", o.blocks_per_sm,
          " blocks per SM, limited by ", detail::name_of(o.limited_by), "</title></rect>");
  }
  out += "</svg>";
}

inline void write_legend(std::string& out, const report_entry& entry) {
  out += "<div>Limited by";
  for (int i = 0; i <= static_cast<int>(limit::barriers); ++i) {
    const auto is_limited = [&](const block_occupancy& block) {
      return block.resident.limited_by == static_cast<limit>(i);
    };
    if (std::any_of(entry.blocks.begin(), entry.blocks.end(), is_limited))
      write(out, " &nbsp;", html_limiter(static_cast<limit>(i)));
  }
  out += "</div>";
  const auto is_barred = [](const block_occupancy& block) { return !block.is_allowed; };
  if (std::any_of(entry.blocks.begin(), entry.blocks.end(), is_barred))
    out += "<p>The descriptor does not allow the pale sizes.</p>";
}

inline void write_summary(std::string& out, const std::vector<report_entry>& entries) {
  out +=
      "<div class=\"wide\"><table><tr><th>Kernel<th>Architecture<th>Registers<th>Static shared, B<th>Local, B"
      "<th>Largest block<th>Best block<th>Occupancy<th>Limited by\n";
  for (const report_entry& entry : entries) {
    const kernel_facts& facts = entry.build->facts;
    const auto if_compiled = [&](int value) { return entry.build->has_machine_code ? joined(value) : "?"; };
    const block_occupancy* const best = best_block(entry);
    write(out, "<tr><td><a href=\"#k", &entry - entries.data(), "\">", html_text(entry.kernel->name),
          "</a><td>", html_text(entry.build->architecture), "<td>", if_compiled(facts.registers), "<td>",
          facts.static_shared, "<td>", if_compiled(facts.local_bytes), "<td>", if_compiled(facts.max_threads),
          "<td>",
          best ? joined(best->threads, "<td>", percent(best->resident), "<td>",
                        html_limiter(best->resident.limited_by))
               : "<td><td>",
          "\n");
  }
  out += "</table></div>\n";
}

inline std::string as_html(const std::vector<report_entry>& entries, const std::vector<finding>& findings) {
  std::string out = html_head;
  for (const finding& f : findings) {
    write(out, &f == &findings.front() ? "<ul>" : "",
          f.level == severity::error ? "<li class=\"error\">" : "<li>", html_text(compiler_form(f)),
          &f == &findings.back() ? "</ul>" : "");
  }
  if (entries.empty()) return out + "<p>No kernels were found.</p></body></html>\n";
  write_summary(out, entries);

  const compiled_kernel_code* last = nullptr;
  for (const report_entry& entry : entries) {
    if (entry.kernel != last) {
      write(out, last ? "</div>\n" : "", "<h2>", html_text(entry.kernel->name), "</h2><p class=\"faint\">",
            html_text(entry.location), entry.has_descriptor() ? "" : " (no descriptor)", "</p><pre>",
            html_text(entry.descriptor_line), "</pre><div class=\"charts\">\n");
    }
    last = entry.kernel;
    write(out, "<figure id=\"k", &entry - entries.data(), "\"><figcaption><b>",
          html_text(entry.build->architecture), "</b> ", html_text(figures_of(*entry.build)),
          "</figcaption>");
    if (!entry.blocks.empty()) {
      write_chart(out, entry);
      write_legend(out, entry);
    }
    for (const std::string& remark : remarks_on(entry)) write(out, "<p>", html_text(remark), "</p>");
    out += "</figure>\n";
  }
  return out + "</div></body></html>\n";
}

}  // namespace preflight::detail::verify
