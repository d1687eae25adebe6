// What every form of the report shows: one entry for each kernel, descriptor and architecture.
#pragma once

#include <preflight/check/occupancy.hpp>

#include "common/page.hpp"
#include "verify/judge/gate.hpp"

namespace preflight::detail::verify {

struct block_occupancy {
  int threads;
  long long extern_bytes;
  bool is_allowed;  // by the descriptor
  occupancy resident;
};

struct report_entry {
  const compiled_kernel_code* kernel = nullptr;
  const kernel_build* build = nullptr;
  std::string location;
  std::string descriptor_line;
  std::string descriptor_site;          // only where the kernel has several to tell apart
  bool assumes_extern = false;          // the caller gives the size, so it comes from the command line
  std::vector<block_occupancy> blocks;  // empty if the registers or the architecture's limits are not known
  const description* described = nullptr;

  bool has_descriptor() const { return !kernel->descriptors.empty(); }
};

// Whole warps, and any other size that the kernel or its descriptor singles out.
inline std::vector<int> block_sizes(const kernel_build& build, const description& d) {
  const int largest = build.facts.max_threads;
  const int largest_allowed = largest_allowed_threads(d.bounds, largest);
  std::vector<int> sizes;
  for (int threads = 1; threads <= largest; ++threads) {
    if (threads % warp_size == 0 || threads == largest || threads == largest_allowed)
      sizes.push_back(threads);
  }
  return sizes;
}

inline bool allows(const description& d, int threads) {
  return largest_allowed_threads(d.bounds, threads) == threads;
}

inline long long fixed_extern_bytes(const description& d, int threads) {
  if (d.sizing != shared_sizing::fixed && d.sizing != shared_sizing::per_thread) return 0;
  return static_cast<long long>(shared_count(d, nullptr, 0, threads) * d.arrays[0].element_bytes);
}

inline occupancy occupancy_of(const kernel_build& build, int threads, long long extern_bytes) {
  const device_facts device = architecture_facts(build.sm);
  if (threads > build.facts.max_threads) return make_occupancy(0, threads, limit::registers, device);
  return extern_bytes + build.facts.static_shared <= device.shared_per_block
             ? compute_occupancy(build.facts, device, threads, static_cast<int>(extern_bytes))
             : make_occupancy(0, threads, limit::shared_memory, device);
}

inline report_entry make_entry(const compiled_kernel_code& kernel, const kernel_build& build,
                               const description& d, long long assumed_extern) {
  const bool is_fixed = d.sizing == shared_sizing::fixed || d.sizing == shared_sizing::per_thread;
  report_entry entry;
  entry.kernel = &kernel;
  entry.build = &build;
  entry.described = &d;
  entry.location = kernel.location();
  entry.assumes_extern = !is_fixed && (d.array_count > 0 || !build.extern_array.empty());
  if (!build.has_machine_code || !is_known_architecture(build.sm)) return entry;
  for (const int threads : block_sizes(build, d)) {
    const long long bytes = entry.assumes_extern ? assumed_extern : fixed_extern_bytes(d, threads);
    entry.blocks.push_back({threads, bytes, allows(d, threads), occupancy_of(build, threads, bytes)});
  }
  return entry;
}

// In the order of their names. Call this after the gate, which gives each kernel its descriptors.
inline std::vector<report_entry> make_entries(program& code, long long assumed_extern) {
  std::multimap<std::string, const compiled_kernel_code*> by_name;
  std::map<std::string, std::set<std::string>> signatures;
  for (unit& object : code.units()) {
    for (const auto& [key, kernel] : code.kernels_of(object)) {
      if (!object.is_judged && kernel.descriptors.empty()) continue;
      by_name.emplace(kernel.name, &kernel);
      signatures[kernel.name].insert(demangled_signature(kernel.symbol));
    }
  }
  static const std::vector<placed_descriptor> none(1);
  descriptor_writer writer;
  std::vector<report_entry> entries;
  for (const auto& [name, kernel] : by_name) {
    kernel_outline outline = outline_of(*kernel);
    outline.is_overloaded |= signatures[name].size() > 1;
    const std::string line = writer.line_for(outline);
    for (const auto& [d, from] : kernel->descriptors.empty() ? none : kernel->descriptors) {
      for (const kernel_build& build : kernel->builds) {
        report_entry& entry = entries.emplace_back(make_entry(*kernel, build, d, assumed_extern));
        entry.descriptor_line = line;
        if (kernel->descriptors.size() > 1)
          entry.descriptor_site = descriptor_location(*from, kernel->home, d, name);
      }
    }
  }
  return entries;
}

// Of the blocks that the descriptor allows, the largest with the most warps resident; null if there is none.
inline const block_occupancy* best_block(const report_entry& entry) {
  const block_occupancy* best = nullptr;
  for (const block_occupancy& block : entry.blocks) {
    if (block.is_allowed && (!best || block.resident.warps_per_sm >= best->resident.warps_per_sm))
      best = &block;
  }
  return best;
}

inline std::string figures_of(const kernel_build& build) {
  const kernel_facts& facts = build.facts;
  if (!build.has_machine_code) return joined(facts.static_shared, " B static shared");
  return joined(facts.registers, " registers, ", facts.static_shared, " B static shared, ", facts.local_bytes,
                " B local, largest block ", facts.max_threads);
}

// What a reader must know to trust an entry's figures, as whole sentences.
inline std::vector<std::string> remarks_on(const report_entry& entry) {
  std::vector<std::string> remarks;
  if (!entry.descriptor_site.empty())
    remarks.push_back(joined("With the descriptor at ", entry.descriptor_site, "."));
  for (const std::string& gap : entry.build->gaps) remarks.push_back(joined("Not verified: it ", gap, "."));
  if (entry.build->spills) remarks.emplace_back("Registers spill to local memory.");
  if (entry.build->facts.local_bytes > max_local_bytes)
    remarks.emplace_back("The stack frame is too large to launch.");
  if (!is_known_architecture(entry.build->sm)) {
    remarks.push_back(
        joined("Occupancy is not shown: the limits of ", entry.build->architecture, " are not known."));
  }
  if (entry.assumes_extern && !entry.blocks.empty()) {
    remarks.push_back(joined("The caller sizes its extern shared memory; ", entry.blocks.front().extern_bytes,
                             " B is assumed (--shared)."));
  }
  return remarks;
}

}  // namespace preflight::detail::verify
