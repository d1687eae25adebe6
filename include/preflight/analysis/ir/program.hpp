// The intermediate representation of a kernel: a few kinds of instruction on integers, with calls inlined.
#pragma once

#include <preflight/analysis/symbolic/function.hpp>
#include <preflight/analysis/verdict.hpp>
#include <preflight/binary/ptx_variables.hpp>

#include <memory>
#include <string>
#include <vector>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A register or a constant. Slot 0 is the constant 0.
using slot = std::uint32_t;

enum class operation : std::uint8_t {
  copy,
  reduce,  // to the signed or unsigned integer that its low bits represent
  add,     // this and the next two do not wrap if `bits` is 0
  subtract,
  multiply,
  high_product,  // of 64 bits
  divide,        // towards zero
  remainder,
  minimum,
  maximum,
  bitwise,
  at_least,
  same_bits,
  if_then_else,  // a select among predicates
  select,
  apply,             // the function `applies`
  real,              // the same, on the bits of floats
  unknown,           // `index` is its dependence on its operands
  special_register,  // number `index`
  address_of,        // the variable `index`
  window,            // the offset from a shared address to a generic one
  remote_window,     // a shared address and a rank: the same place in that block of the cluster
  is_in_space,       // `index` is a state_space
  shuffle,           // a value, and the lane to take it from
  load,              // an address and a guard. `index` is its site, or no_site
  // These have no result.
  store,    // an address, a value and a guard. `index` is as for a load
  clobber,  // a guard: anything in local memory may have changed
  // A guard, and operands of an instruction that is not modelled. With none it is printf, which takes its
  // values from local memory. Only the simulation has it.
  consume,
  end_lifetime,  // of the variables from one index to below another
  // These record an event at the site `index`. Their first operand is a guard.
  access,       // an address, a count of bytes, and what an atomic adds
  fail,         // the guard holds where the check `fails` does
  unmodelled,   // a call, an instruction or a branch whose effect is not known
  synchronise,  // up to three operands, as site_kind lists them
};

// How a value that is not modelled depends on its instruction's operands. Only the simulation reads this.
enum class dependence : std::uint8_t {
  anything,
  operands,         // it is a function of them
  packed_operands,  // the same, and each part of it may come from another
  ballot,           // this and the next two take a predicate and a member mask
  any_lane,
  all_lanes,
  other_lanes,    // on its operand in any lane, as a reduction does
  atomic_update,  // what an atomic found in memory
  mbarrier,       // the result of the thread's latest operation on an mbarrier
};

inline constexpr std::uint32_t no_site = ~std::uint32_t{0};

// Each but the last has three axes, at consecutive values.
enum special_register : std::uint8_t {
  thread_index = 0,
  block_index = 3,
  block_length = 6,
  grid_length = 9,
  cluster_length = 12,
  extern_shared_bytes = 15,
};

// What a site can be checked for.
enum class check_kind : std::uint8_t {
  cluster_rank,    // the block that a distributed shared address names exists
  assertion,       // no thread reaches a failed assert or a trap
  bulk_size,       // is a multiple of 16 B
  multicast_mask,  // names only blocks of the cluster
  wmma_stride,     // is aligned
  alignment,
  bounds,
  not_null,
  live_address,  // lies in memory that the GPU can reach
  mapped,        // in a reserved range, lies in a part that is mapped
  termination,
  execution,  // symbolic execution has covered every path to the site
};

struct instruction {
  operation op = operation::copy;
  std::uint8_t bits = 0;
  bool is_signed = false;
  std::uint8_t count = 0;  // of operands
  function applies{};
  slot result = 0;
  slot in[4] = {};
  std::uint32_t index = 0;
  std::uint8_t alignment = 1;             // of an access
  check_kind fails = check_kind::bounds;  // for operation::fail

  bool has_result() const { return op < operation::store; }
  bool is_event() const { return op >= operation::access; }
};

struct variable {
  std::string name;
  state_space space = state_space::global;
  long long bytes = 0;  // 0 where the PTX does not say, as for extern shared memory
  long long alignment = 1;
  long long frame_offset = 0;      // of a stack object, from the start of its frame, whose `alignment` it has
  long long packed_alignment = 1;  // of a shared array: what any order of the arrays would give it
  int argument = -1;               // from 0, for a parameter of the kernel
  bool is_extern_shared = false;
  int caller = -1;  // of the function that declares it or first names it, as in code_location

  // Whether each thread has its own copy.
  bool is_private() const { return space == state_space::local || space == state_space::parameter; }
};

struct source_line {
  long long file = 0;
  long long line = 0;  // 0 without -lineinfo
};

// Where a statement stands. Each inlined copy has its own `caller`.
struct code_location {
  int ptx_line = 0;
  int statement = 0;  // its index in its function's body
  int caller = -1;    // the call that it was inlined at, as an index into program::inlined_calls
  source_line source;
  source_line in_kernel;  // the line of the kernel's own body that leads there
};

enum class site_kind : std::uint8_t {
  // The accesses, as in access_kind.
  read,
  write,
  atomic,
  call,
  failed_assert,
  trap,
  loop,
  irreducible_branch,  // into the middle of a loop
  // Synchronisation, with the operands of its event.
  block_barrier,  // the barrier's number, and its count of threads if it has one
  block_arrive,   // the same
  warp_barrier,   // the member mask
  shuffle,        // the lane or its offset, the clamp and segment word, and the member mask
  vote,           // the member mask. match, redux and elect count as votes
  cluster_arrive,
  cluster_wait,
  mbarrier_arrive,  // the address, and a count of threads or bytes
  mbarrier_wait,    // the address, and a phase or its parity
  mbarrier_update,  // the address, and a count of threads or bytes if that is known
  fence,
  async_commit,
  async_wait,       // the count of groups that may stay pending
  dependency_wait,  // griddepcontrol.wait
};

// One inlined copy of a statement that records events, or one address of such a statement.
struct site {
  site_kind kind = site_kind::read;
  code_location location;
  std::string statement;  // its text, without the guard
  std::string detail;     // an assert's condition, or a callee
  // The rest is for an access.
  state_space space = state_space::generic;
  int alignment = 1;
  int unused_bytes = 0;     // in front of the access: its alignment counts from the first of them
  int fixed_variable = -1;  // it lies inside this stack object at a constant offset, and records no event
  bool is_modelled = true;
  bool has_values = false;     // loads or stores follow it, and cover its bytes
  bool may_be_called = false;  // a call that is not inlined may run the statement too

  bool is_access() const { return kind <= site_kind::call; }
  std::string_view opcode() const { return std::string_view(statement).substr(0, statement.find(' ')); }
};

using block_id = std::uint32_t;
inline constexpr block_id no_block = ~block_id{0};

struct basic_block {
  std::vector<instruction> code;
  slot test = 0;  // control goes to `taken` where it holds, and else to `next`
  block_id taken = no_block;
  block_id next = no_block;
  code_location location;  // of its branch

  // The rest is set once the blocks are in order. A loop's blocks run from its head to below `loop_end`.
  block_id loop = no_block;  // the head of the innermost one around it, which for a head is itself
  block_id loop_end = 0;     // 0 unless it is a head
  std::uint32_t loop_site = 0;
  std::vector<slot> live;     // the registers that are live on entry, sorted
  std::vector<slot> carried;  // for a loop's head, the live registers that the loop writes
};

struct slot_info {
  wide constant = 0;
  bool is_constant = false;
  std::uint8_t bits = 64;
};

// Why a kernel has no program.
enum class lowering_error : std::uint8_t {
  none,
  too_many_statements,
  too_many_scopes,
  too_many_loop_levels,
  complex_control_flow,
  too_many_live_registers,
  bad_parameter,
  missing_label,
  missing_branch_table,
  mismatched_call,
};

inline constexpr long long max_statements = 300000;
inline constexpr int max_loop_depth = 16;

struct thread_code;

struct program {
  lowering_error error = lowering_error::none;
  std::vector<basic_block> blocks;  // the first is the entry, and the last ends the thread
  std::vector<slot_info> slots;
  std::vector<variable> variables;  // the kernel's parameters come first
  std::vector<site> sites;          // in the order of the text
  std::vector<code_location> inlined_calls;
  std::vector<std::pair<long long, std::string>> files;
  std::shared_ptr<const thread_code> simulated;  // null if it is too large
  int parameter_count = 0;
  long long extern_alignment = 16;  // the strictest of any extern shared array in the kernel's file
  bool waits_for_previous = false;  // by griddepcontrol.wait
  bool calls_unknown_code = false;
  bool has_word_atomics = false;  // of 4 bytes, which compilers also make smaller ones from
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
