// The PTX function that finds the live range around a global address. Its registers add to those of its
// caller, so it works most values out where it needs them.
#pragma once

#include <preflight/guard/device_code.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

inline std::string search_code(const char* load, const char* label) {
  return filled(R"($load.u32 count, [host+$count];
mov.b32 first, 0;
$label:
setp.eq.u32 p, count, 0;
@p bra $label$end;
shr.u32 half, count, 1;
add.u32 u, first, half;
mad.wide.u32 t, u, 16, host;
$load.v2.u64 {begin, end}, [t+$ranges];
setp.ge.u64 p, address, begin;
setp.lt.and.u64 q, address, end, p;
@q bra found;
@p add.u32 first, u, 1;
@p sub.u32 count, count, half;
@p sub.u32 count, count, 1;
@!p mov.b32 count, half;
bra $label;
$label$end:
)",
                {{"load", load},
                 {"label", label},
                 {"end", "_end"},
                 {"count", offsetof(host_state, range_count)},
                 {"ranges", offsetof(host_state, ranges)}});
}

// Leaves in `t` where the device's cache has the address at that level.
inline std::string cache_entry_code(std::size_t level) {
  return filled(
      "shr.u64 t, address, $bits; cvt.u32.u64 u, t; and.b32 u, u, $last; mad.wide.u32 t, u, 16, device; "
      "add.u64 t, t, $first;\n",
      {{"bits", granule_bits[level]},
       {"last", cached_ranges - 1},
       {"first", offsetof(device_state, found) + level * sizeof(device_state::found[0])}});
}

inline constexpr long long generation_mask = -(1LL << address_bits);

inline std::string recall_code() {
  std::string code;
  for (std::size_t level = std::size(granule_bits); level-- > 0;) {
    code += cache_entry_code(level) + filled(R"(ld.global.ca.v2.u64 {begin, end}, [t];
and.b64 t, ticket, $mask; xor.b64 end, end, t; and.b64 t, end, $mask; setp.eq.u64 p, t, 0;
setp.ge.and.u64 p, address, begin, p; setp.lt.and.u64 p, address, end, p;
@p bra done;
)",
                                             {{"mask", generation_mask}});
  }
  return code;
}

inline std::string remember_code() {
  std::string code = filled(
      R"(and.b64 t, end, $mask; setp.ne.u64 p, t, 0; and.b64 t, ticket, $mask; setp.eq.or.u64 p, t, 0, p;
@p bra done;
)",
      {{"mask", generation_mask}});
  for (std::size_t level = std::size(granule_bits); level-- > 0;) {
    write(code, "sub.u64 t, end, begin; setp.ge.u64 p, t, ", level != 0 ? 1 << granule_bits[level] : 0, ";\n",
          cache_entry_code(level), "and.b64 tagged, ticket, ", generation_mask,
          "; or.b64 tagged, tagged, end; @p st.global.v2.u64 [t], {begin, tagged}; @p bra done;\n");
  }
  return code;
}

// Leaves in `t` the address of the launch's launch_state, less that of the first.
inline std::string slot_code() {
  return filled("cvt.u32.u64 u, ticket; and.b32 u, u, $last; mad.wide.u32 t, u, $bytes, device;",
                {{"last", slot_count - 1}, {"bytes", sizeof(launch_state)}});
}

// It returns an empty range for a dead address. It searches the device's cache, the table through the GPU's
// caches, the table as it is now, and then asks the host. If no answer comes, every address passes.
inline std::string lookup_function(int sm) {
  constexpr std::size_t states = offsetof(device_state, launches);
  return filled(
      R"(.func (.param .align 16 .b8 range[16]) __pf_lookup(.reg .b64 address, .reg .b64 device, .reg .b64 ticket) {
.reg .pred p, q;
.reg .b32 count, first, half, start, question, u, v;
.reg .b64 begin, end, t, host, tagged;
$recall
ld.global.u64 host, [device+$host];
$cached_search
mov.u32 start, %globaltimer_lo;
again:
ld.volatile.global.u32 question, [device+$questions];
$fresh_search
wait_for_turn:
$slot
ld.volatile.global.v2.u32 {u, v}, [t+$dead];
cvt.u32.u64 half, ticket;
setp.eq.u32 p, v, half;
@p bra pass;
mad.lo.u32 u, half, -$tag_step, u;
setp.eq.u32 p, u, $max_dead;
@p bra refuse;
ld.volatile.global.v2.u32 {u, v}, [device];
setp.ne.u32 p, v, question;
@p bra again;
setp.eq.u32 p, u, 0;
@p atom.global.cas.b32 u, [device], 0, 1;
setp.eq.u32 p, u, 0;
@p bra ask;
$pause
mov.u32 u, %globaltimer_lo;
sub.u32 u, u, start;
setp.lt.u32 p, u, $patience;
@p bra wait_for_turn;
bra pass;
ask:
membar.gl;
ld.volatile.global.u32 question, [device+$questions];
add.u32 question, question, 1;
st.volatile.global.u64 [host+$asked_address], address;
st.volatile.global.u64 [host+$asking_ticket], ticket;
membar.sys;
st.volatile.global.u32 [host+$question], question;
mov.u32 start, %globaltimer_lo;
wait_for_answer:
ld.volatile.global.u32 u, [host+$answered];
setp.eq.u32 q, u, question;
mov.u32 u, %globaltimer_lo;
sub.u32 u, u, start;
setp.lt.and.u32 p, u, $patience, !q;
@p bra wait_for_answer;
membar.sys;
ld.volatile.global.v2.u64 {begin, end}, [host+$answer];
$slot
cvt.u32.u64 half, ticket;
@!q st.volatile.global.u32 [t+$dead+4], half;
ld.volatile.global.u32 u, [t+$dead];
mad.lo.u32 u, half, -$tag_step, u;
setp.gt.u32 p, u, $max_dead;
selp.b32 u, 0, u, p;
add.u32 u, u, 1;
min.u32 u, u, $max_dead;
mad.lo.u32 u, half, $tag_step, u;
setp.eq.and.u64 p, begin, end, q;
@p st.volatile.global.u32 [t+$dead], u;
st.volatile.global.u32 [device+$questions], question;
membar.gl;
st.volatile.global.u32 [device], 0;
@!q bra pass;
@!p bra found;
refuse:
mov.b64 begin, $nowhere;
mov.b64 end, $nowhere;
bra done;
pass:
mov.b64 begin, 0;
mov.b64 end, -1;
bra done;
found:
$remember
done:
st.param.v2.b64 [range], {begin, end};
ret;
}
)",
      {{"recall", recall_code()},
       {"remember", remember_code()},
       {"slot", slot_code()},
       {"cached_search", search_code("ld.global.ca", "cached")},
       {"fresh_search", search_code("ld.volatile.global", "fresh")},
       {"pause", sm >= 70 ? "nanosleep.u32 2000;" : ""},
       {"host", offsetof(device_state, host_address)},
       {"questions", offsetof(device_state, questions)},
       {"dead", states + offsetof(launch_state, dead_answers)},
       {"tag_step", 2 * max_dead_answers},
       {"max_dead", max_dead_answers},
       {"patience", 4000000000LL},
       {"nowhere", nowhere},
       {"question", offsetof(host_state, question)},
       {"asked_address", offsetof(host_state, asked_address)},
       {"asking_ticket", offsetof(host_state, asking_ticket)},
       {"answered", offsetof(host_state, answered)},
       {"answer", offsetof(host_state, answer)}});
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
