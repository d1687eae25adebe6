// The PTX that guards run only after a check has failed, or a loop has run long. It is inlined, as a call
// would take registers from the kernel and serialise its wgmma.
#pragma once

#include <preflight/guard/layout.hpp>
#include <preflight/support/format.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// Replaces each "$name" of a template.
inline std::string filled(std::string_view code,
                          std::initializer_list<std::pair<std::string_view, message_part>> values) {
  std::string out;
  for (std::size_t at = 0; (at = code.find('$')) != std::string_view::npos;) {
    out += code.substr(0, at);
    std::size_t end = at + 1;
    while (end < code.size() && code[end] != '$' && is_name_character(code[end])) ++end;
    for (const auto& [name, value] : values) {
      if (name == code.substr(at + 1, end - at - 1)) append(out, {value});
    }
    code.remove_prefix(end);
  }
  return out += code;
}

// Each of these has the header's first words in %pf_device, %pf_host and %pf_ticket.

// Turns %pf_device into the address of the launch's launch_state, and leaves its slot in %pf_t.
inline std::string find_slot_code() {
  return filled(R"(and.b64 %pf_t, %pf_ticket, $last_slot;
mad.lo.u64 %pf_device, %pf_t, $bytes, %pf_device;
add.u64 %pf_device, %pf_device, $first;
)",
                {{"last_slot", slot_count - 1},
                 {"bytes", sizeof(launch_state)},
                 {"first", offsetof(device_state, launches)}});
}

// Counts the checks in %pf_failed, and records the first of them if it is the launch's first. Only the latest
// thread to count passes the count to the host, as atomics there are slow.
inline std::string record_code(int first_check) {
  return find_slot_code() + filled(R"({
.reg .b64 record;
mad.lo.u64 record, %pf_t, $bytes, %pf_host;
add.u64 record, record, $records;
atom.global.exch.b64 %pf_t, [%pf_device], %pf_ticket;
setp.eq.u64 %pf_p, %pf_t, %pf_ticket;
@%pf_p bra pf_count;
ld.volatile.global.u32 %pf_u, [record];
setp.ne.u32 %pf_p, %pf_u, 0;
@%pf_p bra pf_count;
brev.b32 %pf_u, %pf_failed;
clz.b32 %pf_u, %pf_u;
mad.wide.u32 %pf_t, %pf_u, 8, %pf_thread;
ld.local.u64 %pf_t, [%pf_t];
add.u32 %pf_u, %pf_u, $first_check;
st.volatile.global.u32 [record+$check], %pf_u;
st.volatile.global.u64 [record+$noted], %pf_t;
st.volatile.global.u64 [record+$ticket], %pf_ticket;
mov.u32 %pf_u, %tid.x; st.volatile.global.u32 [record+$thread], %pf_u;
mov.u32 %pf_u, %tid.y; st.volatile.global.u32 [record+$thread+4], %pf_u;
mov.u32 %pf_u, %tid.z; st.volatile.global.u32 [record+$thread+8], %pf_u;
mov.u32 %pf_u, %ctaid.x; st.volatile.global.u32 [record+$block], %pf_u;
mov.u32 %pf_u, %ctaid.y; st.volatile.global.u32 [record+$block+4], %pf_u;
mov.u32 %pf_u, %ctaid.z; st.volatile.global.u32 [record+$block+8], %pf_u;
membar.sys;
st.volatile.global.u32 [record], 1;
membar.sys;
st.volatile.global.u32 [%pf_host], 1;
pf_count:
popc.b32 %pf_u, %pf_failed;
cvt.u64.u32 %pf_t, %pf_u;
atom.global.add.u64 %pf_a, [%pf_device+8], %pf_t;
add.u64 %pf_a, %pf_a, %pf_t;
ld.volatile.global.u64 %pf_t, [%pf_device+8];
setp.ne.u64 %pf_p, %pf_t, %pf_a;
@%pf_p bra pf_counted;
red.global.max.u64 [record+$count], %pf_a;
membar.sys;
st.volatile.global.u32 [%pf_host], 1;
pf_counted:
mov.b32 %pf_failed, 0;
}
)",
                                   {{"bytes", sizeof(fault_record)},
                                    {"records", offsetof(host_state, records)},
                                    {"first_check", first_check},
                                    {"check", offsetof(fault_record, check)},
                                    {"noted", offsetof(fault_record, noted)},
                                    {"ticket", offsetof(fault_record, ticket)},
                                    {"count", offsetof(fault_record, count)},
                                    {"thread", offsetof(fault_record, thread)},
                                    {"block", offsetof(fault_record, block)}});
}

// A skipped access may leave any thread in a loop that never ends. So after this many trips of loops that
// depend on data, a thread looks whether its launch has had a bad access, and then leaves.
inline constexpr int trips_between_polls = 1 << 16;
inline constexpr int trips_for_a_wait = 256;
inline constexpr int trips_for_a_bad_access = 16;

inline std::string poll_code(const char* leave) {
  return find_slot_code() + filled(R"(ld.volatile.global.u64 %pf_t, [%pf_device];
setp.eq.u64 %pf_p, %pf_t, %pf_ticket;
@%pf_p $leave;
mov.b32 %pf_trips, $trips;
)",
                                   {{"leave", leave}, {"trips", trips_between_polls}});
}

// Every replay of a node has the same ticket, so its first thread forgets what the last replay did.
inline std::string start_replay_code() {
  return find_slot_code() + R"(st.volatile.global.u64 [%pf_device], 0;
st.volatile.global.u64 [%pf_device+16], 0;
)";
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
