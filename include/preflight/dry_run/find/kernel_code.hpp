// Reads one kernel from an image: its program, and the attributes that a driver would otherwise report.
#pragma once

#include <preflight/analysis/ir/lower.hpp>
#include <preflight/binary/ptx.hpp>
#include <preflight/binary/ptx_excerpt.hpp>
#include <preflight/check/facts.hpp>
#include <preflight/dry_run/find/selection.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct kernel_code {
  std::string symbol;  // empty if the kernel was not found
  program lowered;
  std::string excerpt;  // of its PTX, which a guarded copy is made from; empty if there is none
  std::string why_not;  // it cannot be analysed; finishes "The launch is not checked: "
  kernel_facts facts;
  std::vector<std::string>
      variables;  // in global and constant memory: those that it names, or else all of its file
  std::uint64_t fingerprint = 0;  // of the machine code, or else of the PTX
  bool has_machine_code = false;  // else the facts lack the registers
  bool knows_shared_layout = false;
};

inline kernel_code unreadable_kernel(std::string why) {
  kernel_code code;
  code.why_not = std::move(why);
  return code;
}

inline std::string text_of(lowering_error error) {
  switch (error) {
    case lowering_error::too_many_statements:
      return "it has over " + std::to_string(max_statements) + " statements.";
    case lowering_error::too_many_scopes:
      return "its braces are nested too deeply.";
    case lowering_error::too_many_loop_levels:
      return "its loops are nested over " + std::to_string(max_loop_depth) + " deep.";
    case lowering_error::complex_control_flow:
      return "its control flow is too complex.";
    case lowering_error::too_many_live_registers:
      return "it keeps too many registers live over too many branches.";
    case lowering_error::bad_parameter:
      return "a parameter of the kernel is not in the parameter space.";
    case lowering_error::missing_label:
      return "a branch has no label.";
    case lowering_error::missing_branch_table:
      return "an indirect branch has no list of labels.";
    case lowering_error::mismatched_call:
      return "a call does not match its function.";
    case lowering_error::none:
      break;
  }
  return {};
}

// Keeps the last PTX that it read, since the next kernel is likely in the same file.
class kernel_reader {
 public:
  kernel_code read(selected_code selected, const std::string& symbol) {
    kernel_code code;
    code.symbol = symbol;
    code.fingerprint = selected.fingerprint;
    if (selected.ptx.bytes.size() > max_ptx_bytes) selected.ptx.fault = too_large_ptx();
    code.why_not = selected.ptx.fault;
    if (selected.ptx.fault.empty()) read_program(std::move(selected.ptx.bytes), code);
    if (selected.machine_code) take_facts(*selected.machine_code, code);
    if (selected.machine_code && !code.why_not.empty() && code.variables.empty())
      code.variables = selected.machine_code->variables;
    return code;
  }

  static void take_facts(const cubin& machine_code, kernel_code& code) {
    const auto found = machine_code.functions.find(code.symbol);
    if (found == machine_code.functions.end() || found->second.registers < 0) return;
    const machine_function& function = found->second;
    code.has_machine_code = true;
    code.knows_shared_layout = !machine_code.is_relocatable;
    kernel_facts& facts = code.facts;
    facts.registers = function.registers;
    facts.static_shared = function.shared_bytes;
    facts.local_bytes = function.stack_bytes;
    facts.barriers = function.barriers;
    if (facts.compiled_for == 0)
      facts.compiled_for = machine_code.virtual_sm != 0 ? machine_code.virtual_sm : machine_code.sm;
    std::copy(function.required_block, function.required_block + 3, facts.required_block);
  }

  // The PTX that was read last.

  const ptx_module& module() const { return module_; }

 private:
  void read_program(std::string text, kernel_code& code) {
    if (text != text_ || text_.empty()) {
      text_ = std::move(text);
      module_ = read_ptx(text_, ptx_bodies::keep);
    }
    const auto found = module_.functions.find(code.symbol);
    if (module_.fault || found == module_.functions.end() || !found->second.is_kernel) {
      code.why_not = module_.fault ? "its PTX cannot be read: " + module_.fault.why + "."
                                   : "the PTX of its file does not have it.";
      return;
    }
    const ptx_function& kernel = found->second;
    if (code.fingerprint == 0) code.fingerprint = fingerprint_in(text_, module_, code.symbol);
    code.lowered = lower_kernel(module_, kernel);
    code.why_not = text_of(code.lowered.error);
    if (code.lowered.error != lowering_error::too_many_statements)
      code.excerpt = excerpt_of(text_, module_, code.symbol);
    if (code.why_not.empty() && !code.lowered.calls_unknown_code) {
      for (const variable& each : code.lowered.variables) {
        if (each.space == state_space::global) code.variables.push_back(each.name);
      }
    } else {
      for (const auto& each : module_.globals) code.variables.push_back(each.first);
    }
    kernel_facts& facts = code.facts;
    facts.compiled_for = module_.sm;
    facts.needs_cluster = kernel.needs_cluster ? 1 : 0;
    if (kernel.launch_bound != 0)
      facts.max_threads = static_cast<int>(std::min<long long>(kernel.launch_bound, facts.max_threads));
    std::copy(kernel.required_block, kernel.required_block + 3, facts.required_block);
    std::copy(kernel.required_cluster, kernel.required_cluster + 3, facts.cluster);
    long long shared_bytes = 0;
    for (const variable& each : code.lowered.variables)
      shared_bytes += each.space == state_space::shared ? each.bytes : 0;
    facts.static_shared = static_cast<int>(std::min(shared_bytes, huge_ptx_size));
    code.knows_shared_layout = shared_bytes == 0 && !code.lowered.calls_unknown_code;
  }

  std::string text_;
  ptx_module module_;
};

// Whether two kernels have the same program, apart from their source locations.
inline bool is_same_program(const program& a, const program& b) {
  const auto same_each = [](const auto& first, const auto& second, const auto& is_same) {
    return std::equal(first.begin(), first.end(), second.begin(), second.end(), is_same);
  };
  const auto same_instruction = [](const instruction& x, const instruction& y) {
    return std::tie(x.op, x.bits, x.is_signed, x.result, x.index, x.fails) ==
               std::tie(y.op, y.bits, y.is_signed, y.result, y.index, y.fails) &&
           std::equal(x.in, x.in + x.count, y.in) &&
           std::memcmp(&x.applies, &y.applies, sizeof(function)) == 0;
  };
  return a.error == b.error &&
         same_each(a.slots, b.slots,
                   [](const slot_info& x, const slot_info& y) { return x.constant == y.constant; }) &&
         same_each(a.variables, b.variables,
                   [](const variable& x, const variable& y) { return x.bytes == y.bytes; }) &&
         same_each(a.sites, b.sites,
                   [](const site& x, const site& y) {
                     return x.kind == y.kind && x.alignment == y.alignment &&
                            x.unused_bytes == y.unused_bytes;
                   }) &&
         same_each(a.blocks, b.blocks, [&](const basic_block& x, const basic_block& y) {
           return std::tie(x.test, x.taken, x.next) == std::tie(y.test, y.taken, y.next) &&
                  same_each(x.code, y.code, same_instruction);
         });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
