// What one PTX function does: whether it has any effect, whether it traps or synchronises the grid, and how
// it uses extern shared memory.
#pragma once

#include <preflight/binary/ptx_module.hpp>

namespace preflight::detail::verify {

// What holds of a caller if it holds of a callee.
struct ptx_effects {
  bool has_effect = false;
  bool may_trap = false;
  // grid.sync() finds its counter through %envreg1 and %envreg2, which only a cooperative launch sets.
  bool reads_grid_workspace = false;
  bool tests_grid_workspace = false;
  bool arrives_at_barrier = false;
  // Of the loads and stores of extern shared memory.
  long long narrowest_access = 0;  // the bytes of a scalar, or of a vector's element; 0 if none was seen
  bool has_integer_access = false;
  bool has_packed_access = false;  // a vector, or bits with no type

  void add(const ptx_effects& other) {
    has_effect |= other.has_effect;
    may_trap |= other.may_trap;
    reads_grid_workspace |= other.reads_grid_workspace;
    tests_grid_workspace |= other.tests_grid_workspace;
    arrives_at_barrier |= other.arrives_at_barrier;
    add_access(other.narrowest_access);
    has_integer_access |= other.has_integer_access;
    has_packed_access |= other.has_packed_access;
  }

  void add_access(long long bytes) {
    if (bytes != 0 && (narrowest_access == 0 || bytes < narrowest_access)) narrowest_access = bytes;
  }

  // `if (grid.is_valid()) grid.sync();` tests the workspace and has no trap, and runs under any launch.
  bool synchronises_grid() const {
    return reads_grid_workspace && arrives_at_barrier && (may_trap || !tests_grid_workspace);
  }
};

struct ptx_behaviour {
  ptx_effects effects;
  bool always_traps = false;
  bool can_switch_off_extern = false;    // each access to extern shared memory may lie behind a flag
  bool can_switch_off_sync = false;      // and so may each grid.sync()
  std::vector<std::string> first_calls;  // those before any branch, which every thread makes
};

// The function was read with its body.
ptx_behaviour read_behaviour(const ptx_function& function);

}  // namespace preflight::detail::verify
