// A kernel as the dry run follows it: a few kinds of instruction on whole numbers, with its calls inlined.
#pragma once

#include <preflight/dry_run/symbolic/function.hpp>

#include <string>
#include <vector>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

// A register or a constant. Slot 0 is the constant 0.
using slot = std::uint32_t;

enum class operation : std::uint8_t {
  copy,
  reduce,  // to the number that its low bits stand for
  add,     // this and the next two are exact if `bits` is 0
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
  decide,  // a select among predicates
  select,
  apply,
  real,  // apply, with floats as their bits
  unknown,
  launch_number,  // `index` is a launch_number
  address_of,     // the variable `index`
  window,         // from a shared address to a generic one
  remote_window,  // a shared address and a rank: the same place in that block of the cluster
  is_in_space,    // `index` is a space
  shuffle,        // a value, and the lane to take it from
  load,           // from an address that may be in local memory or a parameter

  // These have no result.
  store,    // an address, a value and a guard
  forget,   // a guard: anything in local memory may have changed
  release,  // the variables from one index to below another
  access,   // an address, a count of bytes and a guard, at the site `index`
  arrive,   // a guard, at the site `index`
};

// Each but the last has three axes.
enum launch_number : std::uint8_t {
  thread_index = 0,
  block_index = 3,
  block_length = 6,
  grid_length = 9,
  cluster_length = 12,
  extern_shared_bytes = 15,
};

enum class space : std::uint8_t { generic, global, shared, local, constant, parameter };

struct instruction {
  operation op = operation::copy;
  std::uint8_t bits = 0;
  bool is_signed = false;
  std::uint8_t count = 0;  // of operands
  function applies{};
  slot result = 0;
  slot in[3] = {};
  std::uint32_t index = 0;
};

struct variable {
  std::string name;
  space lives_in = space::global;
  long long bytes = 0;  // 0 where the PTX does not say, as for extern shared memory
  long long alignment = 1;
  int argument = -1;  // from 0, for a parameter of the kernel
  bool is_extern_shared = false;

  // Each thread has its own.
  bool is_private() const { return lives_in == space::local || lives_in == space::parameter; }
};

struct source_line {
  long long file = 0;
  long long line = 0;  // 0 without -lineinfo
};

enum class site_kind : std::uint8_t {
  read,
  write,
  update,
  failed_assert,
  trap,
  broken_rule,  // of the PTX ISA, on an operand that is no address
  loop,
  unknown_instruction,
  unknown_call,
  tangled_branch,  // into the middle of a loop
};

// A place that a message may name.
struct site {
  site_kind kind = site_kind::read;
  space addresses = space::generic;
  int alignment = 1;
  source_line at;
  source_line in_kernel;  // the call that leads there
  std::string detail;     // an assert's condition, a broken rule, an opcode or a callee
  int unused_bytes = 0;   // in front of an access: its alignment counts from the first of them
};

using block_id = std::uint32_t;
inline constexpr block_id no_block = ~block_id{0};

struct basic_block {
  std::vector<instruction> code;
  slot test = 0;  // `taken` is where it holds
  block_id taken = no_block;
  block_id next = no_block;
  source_line at;
  source_line in_kernel;

  // The rest is set once the blocks are in order. A loop's blocks run from its head to below `loop_end`.
  block_id loop = no_block;  // the head of the innermost one around it, which for a head is itself
  block_id loop_end = 0;     // 0 unless it is a head
  std::uint32_t loop_site = 0;
  std::vector<slot> live;     // the registers that it needs from the blocks before it, in order
  std::vector<slot> carried;  // those that a head's loop writes
};

struct slot_info {
  wide constant = 0;
  bool is_constant = false;
  std::uint8_t bits = 64;
};

struct program {
  std::string fault;                // why it cannot be followed; empty if it can
  std::vector<basic_block> blocks;  // the first is the entry, and the last ends the thread
  std::vector<slot_info> slots;
  std::vector<variable> variables;  // the kernel's parameters come first
  std::vector<site> sites;
  std::vector<std::pair<long long, std::string>> files;
  int parameter_count = 0;
  long long extern_alignment = 16;  // the strictest of any extern shared array beside the kernel
  bool waits_for_previous = false;  // by griddepcontrol.wait
  bool calls_unknown_code = false;
  bool has_word_atomics = false;  // of 4 bytes, by which smaller ones are made
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
