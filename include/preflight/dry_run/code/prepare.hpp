// From a kernel's PTX to the program that is followed.
#pragma once

#include <preflight/dry_run/code/decoder.hpp>
#include <preflight/dry_run/code/loops.hpp>
#include <preflight/dry_run/code/registers.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

// `module` was read from `text`, with no fault. The program keeps nothing of either.
inline program prepare_program(std::string_view text, const ptx_module& module, const ptx_function& kernel) {
  program code = decoder(text, module).decode(kernel);
  std::vector<block_id> dominators;
  if (code.fault.empty()) dominators = loop_finder(code, decoder::thread_end).arrange();
  if (code.fault.empty()) drop_unneeded(code);
  if (code.fault.empty()) find_live_registers(code, dominators);
  if (!code.fault.empty()) code.blocks = {};
  return code;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
