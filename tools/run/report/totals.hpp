// What a whole run came to, over all its processes.
#pragma once

#include <preflight/check/architectures.hpp>

#include <numeric>
#include <set>

#include "common/descriptor_text.hpp"
#include "run/ledger.hpp"

namespace preflight::detail::run {

struct finding {
  finding_kind kind = finding_kind::note;
  errc code = errc::ok;
  std::string kernel;  // empty for a fault, whose sentence lists the launches
  std::string site;    // " at solver.cu:41"
  std::string sentence;
  std::string launch;
  counter count = 0;

  bool is_refusal() const { return kind == finding_kind::refusal || kind == finding_kind::missing_opt_in; }
  std::string subject() const { return kernel.empty() ? "a fault" : kernel + site; }
  std::string message() const { return kernel.empty() ? sentence : joined(subject(), ": ", sentence); }
  std::string launch_line() const {
    return joined(is_refusal() ? "CUDA refused it: " : "The launch: ", launch);
  }
};

struct launch_counts {
  counter of[outcome_count] = {};

  counter all() const { return std::accumulate(of, of + outcome_count, counter{0}); }
  void add(const counter* more) { std::transform(of, of + outcome_count, more, of, std::plus<>()); }
};

inline counter blocks_in(const launch_shape& shape) {
  return counter{shape.grid.x} * shape.grid.y * shape.grid.z;
}

struct kernel_total {
  std::string symbol;
  std::string name;
  std::string why_not_judged;
  std::set<std::string> remarks;
  kernel_row first;  // for its facts
  launch_counts launches;
  std::vector<configuration_row> configurations;  // only those that were launched

  counter launches_in_other_configurations() const {
    counter rest = launches.all() - launches.of[refused];
    for (const configuration_row& each : configurations) rest -= std::min(rest, each.launches);
    return rest;
  }

  bool leaves_most_sms_idle(const configuration_row& each) const {
    return blocks_in(each.shape) < static_cast<counter>(first.device.sm_count + 1) / 2;
  }

  // Of the configurations that leave most SMs idle and whose time is worth having, the one that ran longest.
  // Null if there is none, or if the grid is not the user's to choose.
  const configuration_row* idle_configuration() const {
    constexpr counter least_nanoseconds = 2000000;
    constexpr counter least_for_each = 50000;  // a shorter launch is mostly its fixed cost
    const configuration_row* longest = nullptr;
    for (const configuration_row& each : configurations) {
      if (!first.is_users || !leaves_most_sms_idle(each) ||
          each.nanoseconds < std::max(least_nanoseconds, least_for_each * each.launches))
        continue;
      if (!longest || each.nanoseconds > longest->nanoseconds) longest = &each;
    }
    return longest;
  }

  kernel_outline outline() const {
    kernel_outline made;
    made.symbol = symbol;
    const kernel_facts& facts = first.facts;
    made.required_block = {facts.required_block[0], facts.required_block[1], facts.required_block[2]};
    if (facts.max_threads < first.device.threads_per_block) made.max_threads = facts.max_threads;
    made.static_variables.assign(
        first.static_variables,
        std::find(first.static_variables, first.static_variables + most_static_variables, 0));
    made.local_bytes = facts.local_bytes;
    bool uses_extern = first.uses_extern_shared;
    made.is_cooperative = !configurations.empty();
    for (const configuration_row& each : configurations) {
      uses_extern |= each.shape.shared_bytes > 0;
      made.is_cooperative &= each.shape.cooperative;
    }
    if (uses_extern) made.extern_element = "std::byte";
    return made;
  }
};

struct totals {
  std::vector<std::string> command;
  int processes = 0;    // that started CUDA
  bool is_cut = false;  // some ledger was full
  counter graph_launches = 0;
  counter unwatched_launches = 0;
  std::vector<finding> findings;
  std::vector<std::string> running;  // at a signal or the timeout
  std::map<std::string, kernel_total> kernels;

  launch_counts launches() const {
    launch_counts all;
    for (const auto& [key, kernel] : kernels) all.add(kernel.launches.of);
    return all;
  }

  std::vector<const kernel_total*> most_launched_first() const {
    std::multimap<counter, const kernel_total*, std::greater<>> ranked;
    for (const auto& [key, kernel] : kernels) ranked.emplace(kernel.launches.all(), &kernel);
    std::vector<const kernel_total*> list;
    list.reserve(ranked.size());
    for (const auto& [count, kernel] : ranked) list.push_back(kernel);
    return list;
  }

  // In the order of most_launched_first.
  std::vector<std::string> descriptor_lines() const {
    std::map<std::string, std::set<std::string>> symbols;
    for (const auto& [key, kernel] : kernels) symbols[kernel.name].insert(kernel.symbol);
    descriptor_writer writer;
    std::vector<std::string> lines;
    for (const kernel_total* const kernel : most_launched_first()) {
      kernel_outline outline = kernel->outline();
      outline.is_overloaded = symbols[kernel->name].size() > 1;
      lines.push_back(writer.line_for(outline));
    }
    return lines;
  }
};

}  // namespace preflight::detail::run
