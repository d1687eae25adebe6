// The PTX that a cubin keeps under -lineinfo and -G. It has a NUL at the end of each line, and ptxas has
// emptied its .loc and .file lines. Those are restored from two tables, which give each instruction's line in
// the PTX and in the source.
#pragma once

#include <preflight/binary/elf.hpp>
#include <preflight/binary/line_table.hpp>
#include <preflight/dry_run/find/unpack.hpp>

#include <algorithm>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class location_restorer {
 public:
  explicit location_restorer(std::string_view kept) {
    for (std::size_t at = 0, end = 0; at < kept.size(); at = end + 1) {
      end = std::min(kept.find('\0', at), kept.size());
      const std::string_view line = kept.substr(at, end - at);
      const bool is_head = contains(line, ".entry ") || contains(line, ".func ");
      const std::size_t above = lines_.empty() || is_head ? none : lines_.back().blank;
      lines_.push_back({line, line.empty() ? lines_.size() : above, {}});
    }
    // What comes before a function's first blank line has the function's own location.
    for (std::size_t i = lines_.size(); i-- > 1;) {
      if (lines_[i - 1].blank == none) lines_[i - 1].blank = lines_[i].blank;
    }
  }

  void add_function(const std::vector<line_row>& in_ptx, const std::vector<line_row>& in_source) {
    // The outermost call that leads to each row.
    std::vector<std::size_t> outermost(in_source.size());
    for (std::size_t i = 0; i < in_source.size(); ++i) {
      const std::uint64_t call = in_source[i].inlined_at;
      outermost[i] = call != 0 && call <= i ? outermost[call - 1] : i;
    }
    std::size_t row = 0;
    for (const line_row& each : in_ptx) {
      while (row + 1 < in_source.size() && in_source[row + 1].address <= each.address) ++row;
      if (in_source.empty() || each.line - 1 >= lines_.size() || lines_[each.line - 1].blank == none)
        continue;
      std::string& restored = lines_[lines_[each.line - 1].blank].location;
      if (!restored.empty() && !contains(lines_[each.line - 1].text, "[")) continue;  // an access knows best
      const auto place = [&](std::size_t i) {
        return std::to_string(in_source[i].file) + " " + std::to_string(in_source[i].line);
      };
      restored = ".loc " + place(row) + " 1";
      if (outermost[row] != row) restored += ", inlined_at " + place(outermost[row]) + " 0";
    }
  }

  std::string text(const std::vector<std::string>& files) const {
    std::string all;
    for (const ptx_line& each : lines_) all.append(each.text).append(each.location) += '\n';
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (files[i].find_first_of("\"\n\\") == std::string::npos)
        all += ".file " + std::to_string(i + 1) + " \"" + files[i] + "\"\n";
    }
    return all;
  }

 private:
  static constexpr std::size_t none = ~std::size_t{0};

  struct ptx_line {
    std::string_view text;
    std::size_t blank;  // the empty line that may have held its .loc
    std::string location;
  };

  std::vector<ptx_line> lines_;
};

inline unpacked ptx_kept_in(const elf_file& file, std::string_view symbol) {
  std::string_view kept;
  int ptx_files = 0;
  std::string_view ptx_table;
  std::string_view source_table;
  for (const elf_section& section : file.sections) {
    if (section.name == ".nv_debug_line_sass") ptx_table = section.bytes;
    if (section.name == ".debug_line") source_table = section.bytes;
    if (!starts_with(section.name, ".nv_debug_ptx_txt")) continue;
    ++ptx_files;
    if (kept.empty() && contains(section.bytes, ".entry " + std::string(symbol) + "(")) kept = section.bytes;
  }
  if (kept.empty()) return {};
  if (kept.size() > max_ptx_bytes) return {{}, too_large_ptx()};
  location_restorer restorer(kept);
  const line_table in_ptx = line_table_reader(ptx_table).read();
  const line_table in_source = line_table_reader(source_table).read();
  // Both tables have the functions in one order. A cubin that was linked from several files gets no lines.
  if (ptx_files == 1 && in_ptx.functions.size() == in_source.functions.size()) {
    for (std::size_t i = 0; i < in_ptx.functions.size(); ++i)
      restorer.add_function(in_ptx.functions[i], in_source.functions[i]);
  }
  return {restorer.text(in_source.files), {}};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
