// From a kernel's syntax tree to its program.
#pragma once

#include <preflight/analysis/ir/assertions.hpp>
#include <preflight/analysis/ir/decoder.hpp>
#include <preflight/analysis/ir/loops.hpp>
#include <preflight/analysis/ir/thread_code_builder.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Symbolic execution models no values in shared or global memory, and none of other instructions.
inline void remove_data_flow(program& code) {
  const auto is_elsewhere = [&](const instruction& each) {
    const state_space where = each.index != no_site ? code.sites[each.index].space : state_space::local;
    return where != state_space::generic && where != state_space::local && where != state_space::parameter;
  };
  const auto is_unneeded = [&](const instruction& each) {
    if (each.op == operation::consume) return true;
    return each.op == operation::store ? is_elsewhere(each)
                                       : each.op == operation::access && !code.sites[each.index].is_modelled;
  };
  for (basic_block& block : code.blocks) {
    block.code.erase(std::remove_if(block.code.begin(), block.code.end(), is_unneeded), block.code.end());
    for (instruction& each : block.code) {
      if (each.op == operation::unknown || (each.op == operation::load && is_elsewhere(each)))
        each = {operation::unknown, each.bits, each.is_signed, 0, {}, each.result};
      if (each.op == operation::load || (each.op == operation::access && each.count == 4))
        each.in[--each.count] = 0;
      if (each.op == operation::load || each.op == operation::store) each.index = no_site;
    }
  }
}

// `module` was read with its bodies, and with no error. The program does not refer to it.
inline program lower_kernel(const ptx_module& module, const ptx_function& kernel) {
  program code = decoder(module).decode(kernel);
  const auto is_ok = [&] { return code.error == lowering_error::none; };
  std::vector<block_id> dominators;
  if (is_ok()) assertion_folder(code).fold();
  if (is_ok()) dominators = loop_finder(code, decoder::thread_end).arrange();
  if (is_ok()) code.simulated = lower_for_simulation(code, dominators);
  if (is_ok()) remove_data_flow(code);
  if (is_ok()) eliminate_dead_code(code, false);
  if (is_ok()) find_live_registers(code, dominators);
  if (!is_ok()) code.blocks = {};
  return code;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
