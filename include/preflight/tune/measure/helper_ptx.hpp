// The helper kernels for measuring and tuning. They are PTX, so that a program needs no CUDA compiler.
#pragma once

#include <preflight/support/compiler.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline constexpr unsigned helper_threads = 256;
inline constexpr unsigned packs_per_reader = 4;

// `kind` is a number_kind and `size` its bytes. A `rule` is a comparison_rule.
inline constexpr const char* helper_ptx = R"(
.version 7.0
.target sm_52
.address_size 64

// Writes the GPU's clock, in nanoseconds.
.visible .entry timestamp(.param .u64 out) {
  .reg .b64 %to, %now;
  mov.u64 %now, %globaltimer;
  ld.param.u64 %to, [out];
  st.global.u64 [%to], %now;
  ret;
}

// Each thread loads four packs of 16 bytes. `sink` is always null, which the compiler cannot know.
.visible .entry read(.param .u64 data, .param .u64 packs, .param .u64 sink, .param .u32 is_last_use)
    .maxntid 256, 1, 1 {
  .reg .pred %has<4>, %keeps, %streams;
  .reg .b32 %index;
  .reg .b64 %at, %left, %first, %to, %v<8>;
  mov.u32 %index, %tid.x;
  cvt.u64.u32 %first, %index;
  mov.u32 %index, %ctaid.x;
  mad.wide.u32 %first, %index, 1024, %first;
  ld.param.u64 %at, [data];
  mad.lo.u64 %at, %first, 16, %at;
  ld.param.u64 %left, [packs];
  sub.s64 %left, %left, %first;
  setp.gt.s64 %has0, %left, 0;   setp.gt.s64 %has1, %left, 256;
  setp.gt.s64 %has2, %left, 512; setp.gt.s64 %has3, %left, 768;
  mov.b64 %v0, 0; mov.b64 %v1, 0; mov.b64 %v2, 0; mov.b64 %v3, 0;
  mov.b64 %v4, 0; mov.b64 %v5, 0; mov.b64 %v6, 0; mov.b64 %v7, 0;
  ld.param.u32 %index, [is_last_use];
  setp.ne.u32 %streams, %index, 0;
  @%streams bra last_use;
  @%has0 ld.global.nc.v2.u64 {%v0, %v1}, [%at];
  @%has1 ld.global.nc.v2.u64 {%v2, %v3}, [%at + 4096];
  @%has2 ld.global.nc.v2.u64 {%v4, %v5}, [%at + 8192];
  @%has3 ld.global.nc.v2.u64 {%v6, %v7}, [%at + 12288];
  bra loaded;
last_use:
  @%has0 ld.global.cs.v2.u64 {%v0, %v1}, [%at];
  @%has1 ld.global.cs.v2.u64 {%v2, %v3}, [%at + 4096];
  @%has2 ld.global.cs.v2.u64 {%v4, %v5}, [%at + 8192];
  @%has3 ld.global.cs.v2.u64 {%v6, %v7}, [%at + 12288];
loaded:
  xor.b64 %v0, %v0, %v1; xor.b64 %v0, %v0, %v2; xor.b64 %v0, %v0, %v3; xor.b64 %v0, %v0, %v4;
  xor.b64 %v0, %v0, %v5; xor.b64 %v0, %v0, %v6; xor.b64 %v0, %v0, %v7;
  ld.param.u64 %to, [sink];
  setp.eq.u64 %keeps, %v0, 1;
  setp.ne.and.u64 %keeps, %to, 0, %keeps;
  @%keeps st.global.u64 [%to], %v0;
  ret;
}

// The first index of this thread's grid-stride loop.
.func (.reg .b64 %first) start_index() {
  .reg .b32 %n;
  mov.u32 %n, %tid.x;
  cvt.u64.u32 %first, %n;
  mov.u32 %n, %ctaid.x;
  mad.wide.u32 %first, %n, 256, %first;
  ret;
}

.func (.reg .b64 %step) stride() {
  .reg .b32 %n;
  mov.u32 %n, %nctaid.x;
  mul.wide.u32 %step, %n, 256;
  ret;
}

.func (.reg .b64 %bits) load(.reg .b64 %array, .reg .b64 %i, .reg .b32 %size) {
  .reg .pred %is;
  .reg .b64 %at;
  cvt.u64.u32 %at, %size;
  mad.lo.u64 %at, %i, %at, %array;
  setp.eq.u32 %is, %size, 1; @%is ld.global.u8 %bits, [%at];
  setp.eq.u32 %is, %size, 2; @%is ld.global.u16 %bits, [%at];
  setp.eq.u32 %is, %size, 4; @%is ld.global.u32 %bits, [%at];
  setp.eq.u32 %is, %size, 8; @%is ld.global.u64 %bits, [%at];
  ret;
}

.func (.reg .f64 %value) decode(.reg .b64 %bits, .reg .b32 %kind, .reg .b32 %size) {
  .reg .pred %is, %single;
  .reg .b16 %short;
  .reg .b32 %word, %shift;
  .reg .b64 %extended;
  setp.ge.u32 %is, %kind, 3;
  @%is bra floating;
  cvt.rn.f64.u64 %value, %bits;
  mad.lo.s32 %shift, %size, -8, 64;
  shl.b64 %extended, %bits, %shift;
  shr.s64 %extended, %extended, %shift;
  setp.eq.u32 %is, %kind, 2; @%is cvt.rn.f64.s64 %value, %extended;
  ret;
floating:
  cvt.u32.u64 %word, %bits;
  cvt.u16.u64 %short, %bits;
  setp.eq.u32 %is, %kind, 3; @%is cvt.f32.f16 %word, %short;
  setp.eq.u32 %is, %kind, 4; @%is shl.b32 %word, %word, 16;
  mov.b64 %value, %bits;
  setp.lt.u32 %single, %size, 8; @%single cvt.f64.f32 %value, %word;
  ret;
}

// 1 if `got` is outside the tolerance of `wanted`. Two NaNs agree, and so do equal infinities.
.func (.reg .b32 %answer) differs(.reg .b64 %wanted_bits, .reg .f64 %wanted, .reg .b64 %got_bits, .reg .f64 %got,
    .reg .b32 %kind, .reg .f64 %absolute, .reg .f64 %relative, .reg .f64 %typical) {
  .reg .pred %agree, %is, %finite;
  .reg .f64 %gap, %allowed;
  sub.f64 %gap, %got, %wanted;
  abs.f64 %gap, %gap;
  // Two long integers that differ may be one double.
  setp.lt.u32 %is, %kind, 3; @%is max.f64 %gap, %gap, 1.0;
  abs.f64 %allowed, %wanted;
  max.f64 %allowed, %allowed, %typical;
  fma.rn.f64 %allowed, %allowed, %relative, %absolute;
  testp.finite.f64 %finite, %gap;
  setp.le.and.f64 %agree, %gap, %allowed, %finite;
  setp.eq.or.u64 %agree, %wanted_bits, %got_bits, %agree;
  testp.notanumber.f64 %is, %wanted;
  setp.nan.and.f64 %is, %got, %got, %is;
  or.pred %agree, %agree, %is;
  selp.b32 %answer, 0, 1, %agree;
  ret;
}

// Lowers results[0] to the first element of `other` that differs from `expected`.
.visible .entry compare(.param .u64 expected, .param .u64 other, .param .align 8 .b8 rule[40], .param .u64 results) {
  .reg .pred %is;
  .reg .b32 %kind, %size, %answer;
  .reg .b64 %i, %step, %count, %a, %b, %a_bits, %b_bits;
  .reg .f64 %wanted, %got, %absolute, %relative, %typical;
  ld.param.u64 %a, [expected];        ld.param.u64 %b, [other];
  ld.param.u64 %count, [rule];        ld.param.v2.u32 {%kind, %size}, [rule + 8];
  ld.param.f64 %absolute, [rule + 16]; ld.param.f64 %relative, [rule + 24]; ld.param.f64 %typical, [rule + 32];
  call (%i), start_index, (); call (%step), stride, ();
next:
  setp.ge.u64 %is, %i, %count;
  @%is ret;
  call (%a_bits), load, (%a, %i, %size); call (%wanted), decode, (%a_bits, %kind, %size);
  call (%b_bits), load, (%b, %i, %size); call (%got), decode, (%b_bits, %kind, %size);
  call (%answer), differs, (%a_bits, %wanted, %b_bits, %got, %kind, %absolute, %relative, %typical);
  setp.eq.u32 %is, %answer, 0;
  @%is add.u64 %i, %i, %step;
  @%is bra next;
  ld.param.u64 %a, [results];
  red.global.min.u64 [%a], %i;
  ret;
}

// Adds the count of the finite, nonzero elements of `expected` to results[0], and their biased double
// exponents to results[1]. Elements equal to those of `other` are skipped, unless the two are one array.
.visible .entry sum_exponents(.param .u64 expected, .param .u64 other, .param .align 8 .b8 rule[40], .param .u64 results) {
  .reg .pred %is, %takes_all;
  .reg .b32 %kind, %size;
  .reg .b64 %i, %step, %count, %a, %b, %a_bits, %b_bits, %exponent, %found, %sum;
  .reg .f64 %wanted;
  ld.param.u64 %a, [expected]; ld.param.u64 %b, [other];
  ld.param.u64 %count, [rule]; ld.param.v2.u32 {%kind, %size}, [rule + 8];
  setp.eq.u64 %takes_all, %a, %b;
  mov.b64 %found, 0; mov.b64 %sum, 0;
  call (%i), start_index, (); call (%step), stride, ();
next:
  setp.ge.u64 %is, %i, %count;
  @%is bra done;
  call (%a_bits), load, (%a, %i, %size); call (%wanted), decode, (%a_bits, %kind, %size);
  call (%b_bits), load, (%b, %i, %size);
  add.u64 %i, %i, %step;
  testp.finite.f64 %is, %wanted;
  setp.ne.and.f64 %is, %wanted, 0.0, %is;
  @!%is bra next;
  setp.ne.or.u64 %is, %a_bits, %b_bits, %takes_all;
  @!%is bra next;
  mov.b64 %exponent, %wanted;
  bfe.u64 %exponent, %exponent, 52, 11;
  add.u64 %sum, %sum, %exponent;
  add.u64 %found, %found, 1;
  bra next;
done:
  setp.eq.u64 %is, %found, 0;
  @%is ret;
  ld.param.u64 %a, [results];
  red.global.add.u64 [%a], %found;
  red.global.add.u64 [%a + 8], %sum;
  ret;
}

// Makes elements of `other` differ from `expected`: all of them if `is_unread`, and otherwise only those that
// match it. A float stays finite, and no larger than itself or `typical`. An integer that the kernel may read
// could be an index or a lock, so it is only halved, and only if it is positive.
.visible .entry perturb(.param .u64 expected, .param .u64 other, .param .align 8 .b8 rule[40], .param .u64 is_unread) {
  .reg .pred %is, %unread;
  .reg .b16 %short;
  .reg .b32 %kind, %size, %answer, %word;
  .reg .b64 %i, %step, %count, %a, %b, %at, %bits, %b_bits;
  .reg .f64 %wanted, %got, %absolute, %relative, %typical, %ratio;
  ld.param.u64 %a, [expected];        ld.param.u64 %b, [other];
  ld.param.u64 %count, [rule];        ld.param.v2.u32 {%kind, %size}, [rule + 8];
  ld.param.f64 %absolute, [rule + 16]; ld.param.f64 %relative, [rule + 24]; ld.param.f64 %typical, [rule + 32];
  ld.param.u64 %at, [is_unread];
  setp.ne.u64 %unread, %at, 0;
  call (%i), start_index, (); call (%step), stride, ();
next:
  setp.ge.u64 %is, %i, %count;
  @%is ret;
  call (%bits), load, (%a, %i, %size); call (%wanted), decode, (%bits, %kind, %size);
  call (%b_bits), load, (%b, %i, %size); call (%got), decode, (%b_bits, %kind, %size);
  call (%answer), differs, (%bits, %wanted, %b_bits, %got, %kind, %absolute, %relative, %typical);
  cvt.u64.u32 %at, %size;
  mad.lo.u64 %at, %i, %at, %b;
  add.u64 %i, %i, %step;
  setp.eq.or.u32 %is, %answer, 0, %unread;
  @!%is bra next;
  setp.ge.u32 %is, %kind, 3;
  @%is bra floating;
  @%unread xor.b64 %bits, %bits, 1;
  @%unread bra store;
  setp.gt.f64 %is, %wanted, 0.0;
  setp.ne.and.u32 %is, %kind, 0, %is;
  @!%is bra next;
  shr.u64 %bits, %bits, 1;
  bra store;
floating:
  testp.finite.f64 %is, %wanted;
  or.pred %is, %is, %unread;
  @!%is bra next;
  abs.f64 %ratio, %wanted;
  div.rn.f64 %ratio, %ratio, %typical;
  testp.finite.f64 %is, %wanted;
  setp.ge.and.f64 %is, %ratio, 0.5, %is;
  copysign.f64 %got, %wanted, %typical;
  @%is mul.f64 %got, %wanted, 0.5;
  mov.b64 %bits, %got;
  setp.eq.u32 %is, %size, 8;
  @%is bra store;
  cvt.rn.f32.f64 %word, %got;
  cvt.rn.f16.f32 %short, %word;
  setp.eq.u32 %is, %kind, 3; @%is cvt.u32.u16 %word, %short;
  setp.eq.u32 %is, %kind, 4; @%is shr.b32 %word, %word, 16;
  cvt.u64.u32 %bits, %word;
store:
  setp.eq.u32 %is, %size, 1; @%is st.global.u8 [%at], %bits;
  setp.eq.u32 %is, %size, 2; @%is st.global.u16 [%at], %bits;
  setp.eq.u32 %is, %size, 4; @%is st.global.u32 [%at], %bits;
  setp.eq.u32 %is, %size, 8; @%is st.global.u64 [%at], %bits;
  bra next;
}
)";

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
