// Rewrites a generated kernel's PTX so that each load, store and atomic records the bytes that it would
// touch. An access to `input`, `output` or shared memory is then skipped, so those arrays need no memory.
#pragma once

#include <preflight/binary/ptx.hpp>
#include <preflight/binary/symbol.hpp>
#include <preflight/support/format.hpp>

namespace generated {

// Array k of the prelude starts at address (k + 1) << 60.
constexpr unsigned long long address_of_array(int array) { return (array + 1ULL) << 60; }

// Both ends are biased so that they only grow from 0, which stands for no access.
struct recorded_range {
  unsigned long long biased_end;
  unsigned long long negated_begin;

  static constexpr long long bias = 1LL << 59;
  bool is_empty() const { return biased_end == 0; }
  long long begin() const { return static_cast<long long>(~negated_begin) - bias; }
  long long end() const { return static_cast<long long>(biased_end) - bias; }
};

struct instrumented_ptx {
  std::string text;        // its global `recorded` has a recorded_range for each array of each statement
  std::vector<int> lines;  // of each such statement, in the original text
};

inline constexpr const char* recording_function = R"(
.extern .shared .align 16 .b8 shared_start[];
.func (.reg .b32 %skips) record_access(.reg .b64 %statement, .reg .b64 %given, .reg .b64 %bytes) {
  .reg .b64 %at, %start, %array, %slot, %old; .reg .pred %q;
  isspacep.shared %q, %given;
  cvta.shared.u64 %start, shared_start;
  sub.s64 %at, %given, %start; add.s64 %at, %at, 0x3000000000000000; selp.b64 %at, %at, %given, %q;
  add.s64 %at, %at, 0x0800000000000000;
  shr.u64 %array, %at, 60; and.b64 %at, %at, 0x0FFFFFFFFFFFFFFF;
  setp.eq.u64 %q, %array, 0; selp.b32 %skips, 0, 1, %q;
  @%q ret;
  mad.lo.u64 %array, %statement, 3, %array; mov.u64 %slot, recorded; mad.lo.u64 %slot, %array, 16, %slot;
  not.b64 %start, %at; add.s64 %at, %at, %bytes;
  ld.volatile.global.u64 %old, [%slot+-16]; setp.gt.u64 %q, %at, %old; @%q red.global.max.u64 [%slot+-16], %at;
  ld.volatile.global.u64 %old, [%slot+-8]; setp.gt.u64 %q, %start, %old; @%q red.global.max.u64 [%slot+-8], %start;
  ret;
}
)";

// `used` has a bit for each byte that a widened load needs; 0 for all.
inline std::string recording_of(const preflight::detail::ptx_statement& access,
                                preflight::detail::token_range address, unsigned long long used,
                                std::size_t number) {
  using namespace preflight::detail;
  const int first = used != 0 ? __builtin_ctzll(used) : 0;
  const long long bytes = used != 0 ? 64 - __builtin_clzll(used) - first : size_factor(access.word);
  const bool is_shared = contains(access.word, ".shared");
  const bool is_short = is_shared && !starts_with(address[0], "%rd");
  std::string offset = joined(first);
  for (std::size_t i = 1; i < address.size(); ++i) offset += address[i];
  std::string out = "{ .reg .b64 %where; .reg .b32 %word; .reg .pred %skip;\n";
  if (!access.guard.empty())
    write(out, access.is_negated ? "@" : "@!", access.guard, " bra after", number, ";\n");
  if (is_short)
    write(out, "mov.u32 %word, ", address[0], "; add.s32 %word, %word, ", offset,
          "; cvt.u64.u32 %where, %word;\n");
  if (!is_short) write(out, "mov.u64 %where, ", address[0], "; add.s64 %where, %where, ", offset, ";\n");
  return joined(out, is_shared ? "cvta.shared.u64 %where, %where;\n" : "", "call (%word), record_access, (",
                number, ", %where, ", bytes, "); setp.ne.u32 %skip, %word, 0; @%skip bra after", number,
                "; }\n");
}

// It leaves out all debug information, so that the driver optimises the result.
inline instrumented_ptx instrument(const std::string& ptx) {
  using namespace preflight::detail;
  const ptx_module module = read_ptx(ptx, ptx_bodies::keep);
  std::map<std::size_t, std::string> insertions;
  instrumented_ptx made;
  for (const auto& [name, function] : module.functions) {
    unsigned long long used = 0;
    for (const ptx_statement& each : function.body.statements) {
      const std::size_t start = each.word.data() - ptx.data();
      if (each.kind == statement_kind::location) insertions[start] += "//";
      if (starts_with(each.tokens[0], "\"used_bytes_mask "))
        used = std::stoull(std::string(each.tokens[0].substr(17)), nullptr, 0);
      if (each.kind != statement_kind::instruction) continue;
      const bool is_private = contains(each.word, ".param") || contains(each.word, ".local");
      for (const token_range operand : split(each.tokens)) {
        if (!operand.is_in("[") || is_private || operand[1] == "%SP") continue;
        const std::size_t number = made.lines.size();
        made.lines.push_back(each.line);
        insertions[each.guard.empty() ? start : ptx.rfind('@', start)] +=
            recording_of(each, operand.inside(), used, number);
        insertions[ptx.find(';', start) + 1] += joined("\nafter", number, ":\n");
      }
      used = 0;
    }
  }
  const std::size_t header_end = ptx.find('\n', ptx.find(".address_size"));
  insertions[header_end] =
      joined("\n.visible .global .align 8 .u64 recorded[", 6 * made.lines.size(), "];", recording_function);
  std::size_t copied = 0;
  for (const auto& [at, text] : insertions) {
    write(made.text, ptx.substr(copied, at - copied), text);
    copied = at;
  }
  made.text += ptx.substr(copied, ptx.find("\t.section") - copied);
  erase_all(made.text, ", debug");
  return made;
}

}  // namespace generated
