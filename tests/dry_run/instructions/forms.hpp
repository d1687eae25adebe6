// Each form of an arithmetic instruction that the dry run models, as PTX.
#pragma once

#include <string>
#include <vector>

// It reads %a, %b, %c and %e, and writes %d. Each has a width behind its letter: 1, 16, 32 or 64.
struct instruction_form {
  std::string text;
  int real_bits = 0;  // of operands that are floats
  bool is_exact = true;
};

// Each "<x|y>" gives a form for each choice, and each '$' stands for one of `widths`.
inline void add_forms(std::vector<instruction_form>& all, const std::string& text,
                      const std::vector<int>& widths, bool is_real = false, bool is_exact = true) {
  if (const std::size_t open = text.find('<'); open != std::string::npos) {
    const std::size_t close = text.find('>', open);
    for (std::size_t from = open + 1, to = 0; from <= close; from = to + 1) {
      to = std::min(text.find('|', from), close);
      add_forms(all, text.substr(0, open) + text.substr(from, to - from) + text.substr(close + 1), widths,
                is_real, is_exact);
    }
    return;
  }
  for (const int width : widths) {
    std::string made;
    for (const char c : text) made += c == '$' ? std::to_string(width) : std::string(1, c);
    all.push_back({made + ";\n", is_real ? width : 0, is_exact});
  }
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long forms take two lines
inline std::vector<instruction_form> instruction_forms() {
  std::vector<instruction_form> all;
  for (const char* text : {
           "<add|sub|mul.lo|mul.hi|div|rem|min|max>.<s|u>$ %d$, %a$, %b$",
           "<add|mul.lo|mul.hi|div|rem|min|max>.<s|u>$ %d$, %a$, <7|-24>",
           "<mad.lo|mad.hi|sad>.<s|u>$ %d$, %a$, %b$, %c$",
           "div.<s|u>$ %d$, %a$, %b$; mul.lo.s$ %d$, %d$, %b$; sub.s$ %d$, %a$, %d$",
           "rem.u$ %d$, %a$, 70; setp.ge.s$ %q, %d$, <17|53>; selp.s$ %e$, <53|-53>, 0, %q; add.s$ %d$, %d$, "
           "%e$",
           "<neg.s|abs.s|not.b|cnot.b|mov.b>$ %d$, %a$",
           "<and|or|xor>.b$ %d$, %a$, <%b$|0x3F0|-8|0x555>",
           "<shl.b|shr.u|shr.s>$ %d$, %a$, <%b32|5>",
           "setp.<eq|ne|lt|le|gt|ge>.<s|u>$ %d1, %a$, %b$",
           "setp.<lo|ls|hi|hs>.u$ %d1, %a$, %b$",
           "selp.b$ %d$, %a$, %b$, %c1",
           "slct.b$.s32 %d$, %a$, %b$, %c32",
           "mov.b$ %d$, %a$; @<!|>%c1 add.u$ %d$, %a$, %b$",
           "cvt.<s|u>$.<s|u><8|16|32|64> %d$, %a64",
           "cvt.<s|u>8.<s|u>$ %d16, %a$",
           "cvt.rn.f<32|64>.<s|u>$ %d64, %a$",
       }) {
    add_forms(all, text, {16, 32, 64});
  }
  for (const char* text : {
           "<popc.b|clz.b|bfind.u|bfind.s|bfind.shiftamt.u|bfind.shiftamt.s>$ %d32, %a$",
           "brev.b$ %d$, %a$",
           "bfe.<s|u>$ %d$, %a$, <%b32, %c32|5, 9>",
           "bfi.b$ %d$, %a$, %b$, <%c32, %e32|5, 9>",
           "add.cc.u$ %d$, %a$, %b$; addc<|.cc>.u$ %d$, %c$, %e$",
           "sub.cc.u$ %d$, %a$, %b$; subc<|.cc>.u$ %d$, %c$, %e$",
       }) {
    add_forms(all, text, {32, 64});
  }
  for (const char* text : {
           "mul.wide.<s|u>16 %d32, %a16, %b16",
           "mul.wide.<s|u>32 %d64, %a32, %b32",
           "mad.wide.<s|u>32 %d64, %a32, %b32, %c64",
           "mul24.<lo|hi>.<s|u>32 %d32, %a32, %b32",
           "mad24.<lo|hi>.<s|u>32 %d32, %a32, %b32, %c32",
           "<add|sub>.sat.s32 %d32, %a32, %b32",
           "cvt.sat.<s8|u8|s16|u16|s32|u32>.<s|u>64 %d32, %a64",
           "shf.<l|r>.<wrap|clamp>.b32 %d32, %a32, %b32, %c32",
           "prmt.b32 %d32, %a32, %b32, %c32",
           "lop3.b32 %d32, %a32, %b32, %c32, <0x96|0xE8|0x1B|0xCA|0x80|0x01>",
           "<and|or|xor>.pred %d1, %a1, %b1",
           "<not|mov>.pred %d1, %a1",
           "setp.lt.<and|or|xor>.s32 %d1, %a32, %b32, <!|>%c1",
           "set.<lt|eq>.<u32|f32>.s32 %d32, %a32, %b32",
           "mov.b64 %d64, <{%a32, %b32}|{%a16, %b16, %c16, %e16}>",
           "mov.b64 {%e32, %d32}, %a64",
           "mov.b32 {%e16, %d16}, %a32",
           "shfl.sync.<idx|up|down|bfly>.b32 %d32, %a32, <%b32|3>, <0|31|0x181F|0x1000>, -1",
           "mov.u32 %d32, <%laneid|WARP_SZ|%lanemask_eq|%lanemask_lt|%lanemask_le|%lanemask_gt|%lanemask_ge>",
           "st.local.v2.u64 [frame], {%a64, %b64}; st.local.u16 [frame+6], %c16; ld.local.<s8|u16|s32|u32> "
           "%d64, [frame+4]",
       }) {
    add_forms(all, text, {32});
  }
  add_forms(all, "vote.sync.<any|all>.pred %d1, <!|>%a1, -1", {32});
  all.push_back({"setp.lt.or.s32 %e1|%d1, %a32, %b32, %c1;\n"});
  all.push_back({"shfl.sync.down.b32 %e32|%d1, %a32, %b32, 0x181F, -1;\n"});
  for (const char* text : {
           "<add|sub|mul|div.rn|min|max>.f$ %d$, %a$, %b$",
           "<fma|mad>.rn.f$ %d$, %a$, %b$, %c$",
           "<neg|abs|sqrt.rn|rcp.rn>.f$ %d$, %a$",
           "setp.<eq|ne|lt|le|gt|ge|ltu|geu|neu>.f$ %d1, %a$, %b$",
           "cvt.<rni|rzi|rmi|rpi>.<s16|u16|s32|u32|s64|u64>.f$ %d64, %a$",
           "cvt.<rni|rzi|rmi|rpi>.f$.f$ %d$, %a$",
       }) {
    add_forms(all, text, {32, 64}, true);
  }
  add_forms(all, "<cvt.f64.f32 %d64, %a32|slct.b32.f32 %d32, %a32, %b32, %c32>", {32}, true);
  add_forms(all, "cvt.rn.f32.f64 %d32, %a64", {64}, true);
  // These are known only to within a few units in the last place.
  for (const char* text : {"<add|mul|div>.<rz|rm|rp>.f$ %d$, %a$, %b$",
                           "mul.f$ %e$, %a$, %b$; <add|sub>.f$ %d$, %e$, %c$", "rcp.approx.ftz.f$ %d$, %a$"})
    add_forms(all, text, {32, 64}, true, false);
  add_forms(all, "<div.approx.f32 %d32, %b32,|div.full.f32 %d32, %b32,|sqrt.approx.f32 %d32,> %a32", {32},
            true, false);
  add_forms(all, "cvt.<rz|rm|rp>.f32.f64 %d32, %a64", {64}, true, false);
  add_forms(all, "cvt.<rz|rm|rp>.f32.<s|u>$ %d32, %a$", {32, 64}, false, false);
  return all;
}
// NOLINTEND(bugprone-suspicious-missing-comma)
