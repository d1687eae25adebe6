// preflight-print FILE.ptx KERNEL [LAUNCH]: a kernel's program, and for a launch its events and their ranges.
// It is for contributors, and is built with no CUDA header.
#include <preflight/analysis/ir/lower.hpp>
#include <preflight/analysis/print.hpp>
#include <preflight/binary/ptx.hpp>

#include <iostream>

#include "print/launch_text.hpp"

namespace {

using namespace preflight::detail;
using namespace preflight::detail::analysis;

const ptx_function& kernel_named(const ptx_module& module, std::string_view name) {
  if (const auto exact = module.functions.find(name); exact != module.functions.end()) return exact->second;
  std::vector<const ptx_function*> found;
  std::string all;
  for (const auto& [symbol, function] : module.functions) {
    if (function.is_kernel && contains(symbol, name)) found.push_back(&function);
    if (function.is_kernel) all += "\n  " + symbol;
  }
  if (found.size() != 1)
    throw std::invalid_argument("\"" + std::string(name) + "\" must be part of just one of:" + all);
  return *found[0];
}

void print_launch(const program& code, tools::text_launch launch) {
  std::vector<argument_view> arguments;
  for (tools::text_argument& each : launch.arguments) {
    // Each array gets an address of its own, aligned as cudaMalloc's are.
    if (each.length >= 0) each.bits += ((arguments.size() + 1) << 40) + 256;
    arguments.push_back({&each.bits, static_cast<unsigned>(code.variables[arguments.size()].bytes),
                         each.is_pointer ? argument_kind::pointer : argument_kind::integer});
  }
  launch_inputs inputs;
  std::copy_n(launch.grid, 3, inputs.grid);
  std::copy_n(launch.block, 3, inputs.block);
  std::copy_n(launch.cluster, 3, inputs.cluster);
  inputs.shared_bytes = launch.shared_bytes;
  inputs.arguments = arguments.data();
  analyser launched(code, inputs);
  footprint found = launched.analyse(grouping::by_site);

  std::cout << "\nEvents\n";
  formula_printer print_event(code, launched.state().g, launched.state().indices);
  for (const event& each : launched.events()) std::cout << print_event(each);
  std::cout << "\nRanges, from the first byte to the end\n";
  for (const reach& each : found.reaches) {
    std::cout << print(code, each.sites[0].site) << ": " << print(code, each.array) << " "
              << print(each.possible) << (each.is_exact() ? "\n" : " at most\n");
  }
  for (const site_verdict& each : found.verdicts)
    std::cout << print(code, each.at.site) << ": " << print(each.check) << " " << to_string(each.result)
              << "\n";
  const thread_verdicts& threads = launched.check_threads(found);
  std::cout << "\nThreads, in " << threads.blocks_run << " of the blocks\n"
            << "barriers: " << print(code, threads.barriers) << "races: " << print(code, threads.races)
            << "uninitialised: " << print(code, threads.uninitialised);
  if (found.first_incomplete_block != no_block)
    std::cout << "Incomplete from b" << found.first_incomplete_block << ": "
              << to_string(found.why_incomplete) << "\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 4)
    throw std::invalid_argument(
        "give FILE.ptx KERNEL, and a launch if you like: \"grid=4 block=256 [4000] 1000\"");
  std::string text;
  if (const int error = append_file(argv[1], text))
    throw std::invalid_argument(argv[1] + (": " + std::string(std::strerror(error))));
  const ptx_module module = read_ptx(text, ptx_bodies::keep);
  if (module.fault) throw std::invalid_argument(argv[1] + (": " + module.fault.why));
  const ptx_function& kernel = kernel_named(module, argv[2]);
  const program code = lower_kernel(module, kernel);
  if (code.error != lowering_error::none)
    throw std::invalid_argument("the kernel is refused with lowering_error " +
                                std::to_string(static_cast<int>(code.error)));
  const std::optional launch =
      argc == 4 ? std::optional(tools::parse_launch(argv[3], kernel.parameters)) : std::nullopt;
  std::cout << print(code);
  if (launch) print_launch(code, *launch);
  return 0;
} catch (const std::invalid_argument& error) {
  std::cerr << "preflight-print: " << error.what() << "\n";
  return 2;
}
