// From a kernel's syntax tree to its program.
#pragma once

#include <preflight/analysis/ir/assertions.hpp>
#include <preflight/analysis/ir/decoder.hpp>
#include <preflight/analysis/ir/liveness.hpp>
#include <preflight/analysis/ir/loops.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// `module` was read with its bodies, and with no error. The program does not refer to it.
inline program lower_kernel(const ptx_module& module, const ptx_function& kernel) {
  program code = decoder(module).decode(kernel);
  const auto is_ok = [&] { return code.error == lowering_error::none; };
  std::vector<block_id> dominators;
  if (is_ok()) assertion_folder(code).fold();
  if (is_ok()) dominators = loop_finder(code, decoder::thread_end).arrange();
  if (is_ok()) eliminate_dead_code(code);
  if (is_ok()) find_live_registers(code, dominators);
  if (!is_ok()) code.blocks = {};
  return code;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
