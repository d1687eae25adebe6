// A kernel as the simulation runs it: one list of steps on few registers, with the flow of its data.
#pragma once

#include <preflight/analysis/ir/program.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

enum class control : std::uint8_t {
  none,
  branch,      // to `taken` where its operand holds, and else to `next`
  enter_loop,  // number `index`. Every edge from outside leads here
  next_trip,   // of that loop. Every back edge leads here, after all its blocks
  exit,
};

struct step {
  instruction does;  // an operand from thread_code::register_count on is a constant
  control flow = control::none;
  bool is_merged = false;  // other steps write its register too
  std::uint32_t taken = 0;
  std::uint32_t next = 0;
};

// The difference of the two sides of a comparison that a branch of a loop depends on. It changes by the same
// amount on each trip.
struct loop_margin {
  slot difference;
  bool is_equality;
  bool may_exit;
};

struct simulated_loop {
  std::uint32_t first = 0;  // its enter_loop
  std::uint32_t last = 0;   // its next_trip
  std::uint32_t site = 0;
  long long weight = 0;          // the steps of one trip, roughly
  std::vector<slot> inductions;  // the carried registers that advance by an invariant step
  std::vector<slot> cyclic;      // those that depend only on each other, such as the stage of a ring
  std::vector<slot> other_carried;
  std::vector<loop_margin> margins;   // empty unless such margins alone decide when it ends
  std::vector<std::uint32_t> writes;  // the sites in it that may change memory
  bool has_block_barrier = false;
  bool has_warp_barrier = false;  // or a shuffle or a vote
  bool has_mbarrier = false;
  bool waits_for_copies = false;
  bool may_signal = false;
  bool may_poll = false;          // it reads what another thread may signal with
  bool has_polling_loop = false;  // inside it
};

// What a site's modifiers say about threads.
struct site_modifiers {
  bool is_atomic : 1;  // an atomic, or a load or a store with a scope
  bool is_volatile : 1;
  bool is_exchange : 1;  // an atomic whose result need not depend on what was there
  bool may_signal : 1;   // another thread may wait for it
  bool is_sum : 1;       // an atomic that adds
  bool is_compare_and_swap : 1;
  bool is_collective : 1;    // the lanes of a warp make the access together
  bool is_whole_matrix : 1;  // and all give the same address
  bool is_async_copy : 1;
  bool is_bulk : 1;
  bool is_butterfly : 1;  // a shuffle by xor
  bool is_aligned : 1;    // a barrier that every thread must reach by the same instruction
};

struct thread_code {
  std::vector<step> steps;
  std::vector<wide> constants;
  std::vector<simulated_loop> loops;
  std::vector<site_modifiers> modifiers;  // by site
  std::uint32_t register_count = 0;
  bool reads_block_index[3] = {};
  bool has_compare_and_swap = false;
  bool has_remote_access = false;      // of another block's shared memory
  bool may_tell_blocks_apart = false;  // without their index, as by an atomic or a call

  std::size_t heap_bytes() const {
    return steps.size() * sizeof(step) + constants.size() * sizeof(wide) +
           loops.size() * sizeof(simulated_loop);
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
