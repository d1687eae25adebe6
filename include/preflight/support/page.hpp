// The head and the escaping of a self-contained HTML page with no scripts.
#pragma once

#include <preflight/support/format.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline std::string html_text(std::string_view text) {
  std::string out;
  for (const char c : as_utf8(text)) {
    if (contains("&<>\"'", {&c, 1})) {
      write(out, "&#", static_cast<long long>(c), ";");
    } else {
      out += c;
    }
  }
  return out;
}

// The classes l0 to l4 are the colours of the pf::limit values, in order.
inline constexpr const char* html_head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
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
.prose th, .prose td { text-align: left; white-space: normal; vertical-align: top }
details { margin: 1em 0 }
.charts { display: flex; flex-wrap: wrap; gap: 1em 2em }
figure { margin: 0; width: 570px; max-width: 100% }
svg { width: 100%; font-size: 12px; fill: currentColor }
line { stroke: #8885 }
.faint, figure p { opacity: .7; margin: .2em 0 }
.barred { opacity: .3 }
.error { color: #d5392b }
.lines { white-space: pre-wrap }
i { display: inline-block; width: .8em; height: .8em; margin-right: .35em; background: currentColor }
.l0 { color: #0072b2 } .l1 { color: #8a5cd6 } .l2 { color: #e69f00 } .l3 { color: #009e73 } .l4 { color: #cc79a7 }
</style>)";

inline std::string html_start(const char* title) {
  return joined(html_head, "<title>", title, "</title></head><body><h1>", title, "</h1>\n");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
