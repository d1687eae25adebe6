// Formats a result as a text table, and as an HTML chart.
#pragma once

#include <preflight/support/page.hpp>
#include <preflight/tune/choose/state.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline std::string with_digits(double value, int digits) {
  text out;
  out.add("%.*f", digits, value);
  return out.c_str();
}

// "gemv (4096, 4096) on NVIDIA H100"
inline std::string title_of(const tuning_record& record) {
  std::string sizes;
  for (const long long size : record.sizes) write(sizes, sizes.empty() ? " (" : ", ", size);
  return joined(record.tuner, sizes, sizes.empty() ? "" : ")", " on ", record.gpu);
}

struct report_row {
  const candidate_result& result;
  std::string time;
  std::string spread;
  std::string ratio;  // over the winner's time
  std::string note;
};

inline std::vector<report_row> rows_of(const tuning_record& record) {
  std::vector<report_row> rows;
  for (const candidate_result* const each : by_rank(record)) {
    if (!each->status.ok()) {
      rows.push_back({*each, "-", "-", "-", each->status.message()});
      continue;
    }
    const timing& taken = each->timing;
    const double best = rows.empty() ? taken.microseconds : rows[0].result.timing.microseconds;
    std::string note = rows.empty() ? "best" : "";
    if (each == &record.candidates[0]) write(note, note.empty() ? "" : ", ", "default");
    if (!taken.remark.empty()) write(note, note.empty() ? "" : ". ", taken.remark);
    rows.push_back({*each, with_digits(taken.microseconds, 2), with_digits(taken.spread * 100, 1) + "%",
                    best > 0 ? with_digits(taken.microseconds / best, 2) : "-", note});
  }
  return rows;
}

inline std::string text_table(const tuning_record& record) {
  const auto width_of = [](const std::string& name) {
    return static_cast<std::size_t>(
        std::count_if(name.begin(), name.end(), [](char c) { return (c & 0xC0) != 0x80; }));
  };
  std::size_t width = width_of("candidate");
  for (const candidate_result& each : record.candidates)
    width = std::max(width, width_of(shortened(each.name)));
  std::string out =
      joined(title_of(record), record.why_stale.empty() ? "" : ". Stale: ", record.why_stale, "\n");
  const auto add_line = [&](const std::string& name, const std::string& time, const std::string& spread,
                            const std::string& ratio, const std::string& note) {
    write(out, name, std::string(width - width_of(name), ' '), right_aligned(time, 12),
          right_aligned(spread, 8), right_aligned(ratio, 11), note.empty() ? "" : "  ", note, "\n");
  };
  add_line("candidate", "us", "spread", "over best", "");
  for (const report_row& row : rows_of(record))
    add_line(shortened(row.result.name), row.time, row.spread, row.ratio, row.note);
  return out;
}

// Bars end at four times the winner's, so that one very slow candidate does not flatten the rest.
inline std::string bar_chart(const std::vector<report_row>& rows) {
  constexpr int row_height = 22;
  constexpr int left = 300;
  constexpr double longest = 700;
  double end = 1e-9;
  int bars = 0;
  for (const report_row& row : rows)
    end = std::max(end, std::min(row.result.timing.microseconds, 4 * rows[0].result.timing.microseconds));
  std::string shapes;
  for (const report_row& row : rows) {
    if (!row.result.status.ok()) continue;
    const double time = row.result.timing.microseconds;
    const auto length = static_cast<int>(std::min(time / end, 1.0) * longest);
    const int top = row_height * bars++;
    write(shapes, "<text x=\"", left - 8, "\" y=\"", top + 15, "\" text-anchor=\"end\">",
          html_text(row.result.name), "</text>", "<rect class=\"",
          top == 0     ? "l3"
          : time > end ? "l0 barred"
                       : "l0",
          "\" fill=\"currentColor\" x=\"", left, "\" y=\"", top + 3, "\" width=\"", length,
          "\" height=\"16\"/>", "<text x=\"", left + length + 6, "\" y=\"", top + 15, "\">", row.time, " us",
          time > end ? ", off the scale" : "", "</text>\n");
  }
  return joined(
      "<svg role=\"img\" aria-label=\"Microseconds for each call; shorter is faster\" viewBox=\"0 0 1180 ",
      row_height * bars, "\">\n", shapes, "</svg>\n");
}

inline std::string html_section(const tuning_record& record) {
  const std::vector<report_row> rows = rows_of(record);
  std::string out = joined("<h2>", html_text(title_of(record)), "</h2>\n");
  if (!record.why_stale.empty())
    write(out, "<p class=\"error\">Stale: ", html_text(record.why_stale), "</p>\n");
  if (!rows.empty())
    write(out, "<p class=\"faint\">Microseconds for each call, on ",
          rows[0].result.timing.is_cold ? "cold" : "warm", " data. Shorter is faster.</p>\n",
          bar_chart(rows));
  out += "<table><tr><th>candidate</th><th>us</th><th>spread</th><th>over best</th><th></th></tr>\n";
  for (const report_row& row : rows) {
    write(out, "<tr><td>", html_text(row.result.name), "</td><td>", row.time, "</td><td>", row.spread,
          "</td><td>", row.ratio, "</td><td><span class=\"", row.result.status.ok() ? "lines" : "lines error",
          "\">", html_text(row.note), "</span></td></tr>\n");
  }
  return out + "</table>\n";
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
