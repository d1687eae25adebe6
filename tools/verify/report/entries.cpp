// The report's entries, and their order.
#include <preflight/check/occupancy.hpp>

#include <tuple>

#include "common/patterns.hpp"
#include "verify/check/checks.hpp"
#include "verify/report/report.hpp"

namespace preflight::detail::verify {
namespace {

// Each multiple of a warp, and the largest sizes that the kernel and its descriptor allow.
std::vector<int> block_sizes(const kernel_build& build, const description& d) {
  const int largest = build.facts.max_threads;
  const int largest_allowed = largest_allowed_threads(d.bounds, largest);
  std::vector<int> sizes;
  for (int threads = 1; threads <= largest; ++threads) {
    if (threads % warp_size == 0 || threads == largest || threads == largest_allowed)
      sizes.push_back(threads);
  }
  return sizes;
}

report_entry make_entry(const built_kernel& kernel, const kernel_build& build, const description& d,
                        long long assumed_extern) {
  report_entry entry;
  entry.kernel = &kernel;
  entry.build = &build;
  entry.described = &d;
  entry.location = kernel.location();
  entry.assumes_extern = !fixes_extern_size(d) && (d.array_count > 0 || !build.extern_array.empty());
  if (!build.has_machine_code || !is_known_architecture(build.sm)) return entry;
  for (const int threads : block_sizes(build, d)) {
    const long long bytes = entry.assumes_extern ? assumed_extern : fixed_extern_bytes(d, threads);
    entry.blocks.push_back({threads, bytes, allows(d, threads), occupancy_of(build, threads, bytes)});
  }
  return entry;
}

}  // namespace

bool allows(const description& d, int threads) {
  return largest_allowed_threads(d.bounds, threads) == threads;
}

long long fixed_extern_bytes(const description& d, int threads) {
  if (!fixes_extern_size(d)) return 0;
  return static_cast<long long>(shared_count(d, nullptr, 0, threads) * d.arrays[0].element_bytes);
}

occupancy occupancy_of(const kernel_build& build, int threads, long long extern_bytes) {
  const device_facts device = architecture_facts(build.sm);
  if (threads > build.facts.max_threads) return make_occupancy(0, threads, limit::registers, device);
  return extern_bytes + build.facts.static_shared <= device.shared_per_block
             ? compute_occupancy(build.facts, device, threads, static_cast<int>(extern_bytes))
             : make_occupancy(0, threads, limit::shared_memory, device);
}

std::vector<report_entry> make_entries(kernel_index& index, long long assumed_extern) {
  std::multimap<std::string, const built_kernel*> by_name;
  std::map<std::string, std::set<std::string>> signatures;
  for (object_file& object : index.objects()) {
    for (const auto& [key, kernel] : index.kernels_of(object)) {
      if (!object.is_checked && kernel.descriptors.empty()) continue;
      by_name.emplace(kernel.name, &kernel);
      signatures[kernel.name].insert(demangled_signature(kernel.symbol));
    }
  }
  static const std::vector<kernel_descriptor> none(1);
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
          entry.descriptor_site = descriptor_location(*from, kernel->object, d, name);
      }
    }
  }
  return entries;
}

const block_occupancy* best_block(const report_entry& entry) {
  const block_occupancy* best = nullptr;
  for (const block_occupancy& block : entry.blocks) {
    if (block.is_allowed && (!best || block.resident.warps_per_sm >= best->resident.warps_per_sm))
      best = &block;
  }
  return best;
}

double best_fraction(const report_entry& entry) {
  const block_occupancy* const best = best_block(entry);
  return best ? best->resident.fraction : entry.blocks.empty() ? 2 : 0;
}

void keep_only(const std::vector<std::string>& patterns, std::vector<report_entry>& entries,
               std::vector<diagnostic>& diagnostics) {
  const auto is_wanted = [&](const std::string& name, const std::string& location) {
    return matches_any(patterns, name) || matches_any(patterns, location);
  };
  entries.erase(std::remove_if(entries.begin(), entries.end(),
                               [&](const report_entry& e) { return !is_wanted(e.kernel->name, e.location); }),
                entries.end());
  diagnostics.erase(std::remove_if(diagnostics.begin(), diagnostics.end(),
                                   [&](const diagnostic& d) {
                                     return !d.kernel.empty() && !is_wanted(d.kernel, d.location);
                                   }),
                    diagnostics.end());
}

ranking worst_first(const std::vector<report_entry>& entries, const std::vector<diagnostic>& diagnostics) {
  std::map<std::string, ranked_kernel> counts;
  for (const diagnostic& d : diagnostics) {
    ranked_kernel& of_name = counts[without_spaces(d.kernel)];
    of_name.errors += int{d.level == severity::error};
    of_name.warnings += int{d.level != severity::error && d.level != severity::note};
  }
  const auto figures = [](const report_entry& e) {
    return std::pair(best_fraction(e), -e.build->facts.local_bytes);
  };
  ranking kernels;
  for (const report_entry& entry : entries) {
    if (kernels.empty() || kernels.back().worst->kernel != entry.kernel)
      kernels.push_back(counts[without_spaces(entry.kernel->name)]);
    ranked_kernel& kernel = kernels.back();
    kernel.entries.push_back(&entry);
    if (!kernel.worst || figures(entry) < figures(*kernel.worst)) kernel.worst = &entry;
  }
  const auto rank = [&](const ranked_kernel& k) {
    return std::tuple(k.errors == 0, k.warnings == 0, figures(*k.worst), k.worst);
  };
  std::sort(kernels.begin(), kernels.end(),
            [&](const ranked_kernel& a, const ranked_kernel& b) { return rank(a) < rank(b); });
  return kernels;
}

}  // namespace preflight::detail::verify
