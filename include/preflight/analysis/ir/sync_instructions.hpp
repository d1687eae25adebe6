// PTX's barriers, fences, warp exchanges and waits. Each records an event, in order with the accesses.
#pragma once

#include <preflight/analysis/ir/memory_instructions.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline std::optional<site_kind> synchronisation_kind(const opcode& code) {
  const std::string_view name = code.name;
  if (name == "bar" || name == "barrier") {
    if (code.has("cluster")) return code.has("wait") ? site_kind::cluster_wait : site_kind::cluster_arrive;
    return code.has("warp")     ? site_kind::warp_barrier
           : code.has("arrive") ? site_kind::block_arrive
                                : site_kind::block_barrier;
  }
  if (name == "shfl") return site_kind::shuffle;
  if (opcode::is_among(name, {"vote", "match", "redux", "elect"})) return site_kind::vote;
  if (name == "fence" || name == "membar" || code.has("fence")) return site_kind::fence;
  if (name == "griddepcontrol" && code.has("wait")) return site_kind::dependency_wait;
  if (code.has("commit_group")) return site_kind::async_commit;
  if (code.has("wait_group") || code.has("wait_all")) return site_kind::async_wait;
  return {};
}

inline void decode_mbarrier_event(statement_operands& s) {
  const std::optional<std::size_t> index = mbarrier_operand(s);
  if (!index) return;
  const bool arrives = s.code.has("arrive") || s.code.has("arrive_drop");
  const site_kind kind = s.code.has("test_wait") || s.code.has("try_wait") ? site_kind::mbarrier_wait
                         : arrives                                         ? site_kind::mbarrier_arrive
                                                                           : site_kind::mbarrier_update;
  const bool is_own = s.code.name == "mbarrier";
  const bool copies_bytes = s.code.has("bulk") && !s.code.has("tensor");
  const slot number = is_own && *index + 1 < s.operands.size() ? s.read(*index + 1, {'u', 64})
                      : copies_bytes                           ? s.read(2, u32)
                      : arrives && s.code.name != "tcgen05"    ? s.out.number(1)
                                                               : s.out.unknown(u32);
  const slot address = s.address(*index);
  s.out.emit(operation::synchronise, {s.guard, address, number}, {}, s.out.add_site(kind));
  s.out.made.sites.back().space = s.code.space_at();
  if (is_own) s.write_unknown(s.at(0), {}, dependence::mbarrier);
}

// The event comes before the instruction's results, which may depend on the threads that it waits for.
inline void decode_synchronisation(statement_operands& s) {
  const std::optional<site_kind> kind = synchronisation_kind(s.code);
  if (!kind) return;
  s.out.made.waits_for_previous |= kind == site_kind::dependency_wait;
  std::size_t first = 0;
  std::size_t end = kind <= site_kind::vote || kind == site_kind::async_wait ? s.operands.size() : 0;
  if (kind == site_kind::shuffle) first = 2;
  if (kind == site_kind::vote && end > 0) first = end - 1;
  // bar.red has a result in front, and a predicate behind.
  if (s.code.has("red") && end > 0) {
    first = 1;
    --end;
  }
  if (kind == site_kind::vote && !s.code.has("sync")) first = end;
  instruction event{operation::synchronise};
  event.in[event.count++] = s.guard;
  for (std::size_t i = first; i < std::min(end, first + 3); ++i) event.in[event.count++] = s.number(i, u32);
  event.index = s.out.add_site(*kind);
  s.out.block().code.push_back(event);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
