// The occupancy report: its entries, its formats, and its comparison with a baseline.
#pragma once

#include <preflight/check/limit.hpp>

#include "verify/check/diagnostics.hpp"
#include "verify/kernels/kernel_index.hpp"

namespace preflight::detail::verify {

struct block_occupancy {
  int threads;
  long long extern_bytes;
  bool is_allowed;  // by the descriptor
  occupancy resident;
};

// One for each kernel, descriptor and architecture.
struct report_entry {
  const built_kernel* kernel = nullptr;
  const kernel_build* build = nullptr;
  std::string location;
  std::string descriptor_line;
  std::string descriptor_site;          // only where the kernel has several to tell apart
  bool assumes_extern = false;          // the caller gives the size, so it comes from the command line
  std::vector<block_occupancy> blocks;  // empty if the registers or the architecture's limits are not known
  const description* described = nullptr;

  bool has_descriptor() const { return !kernel->descriptors.empty(); }
};

bool allows(const description& d, int threads);
long long fixed_extern_bytes(const description& d, int threads);
occupancy occupancy_of(const kernel_build& build, int threads, long long extern_bytes);

// In the order of their names. Call this after the gate, which gives each kernel its descriptors.
std::vector<report_entry> make_entries(kernel_index& index, long long assumed_extern);

// Of the blocks that the descriptor allows, the largest with the most warps resident; null if there is none.
const block_occupancy* best_block(const report_entry& entry);

struct ranked_kernel {
  std::vector<const report_entry*> entries;
  const report_entry* worst = nullptr;
  int errors = 0;
  int warnings = 0;
};

using ranking = std::vector<ranked_kernel>;

// The occupancy of the entry's best block. If it is not known, 2, which ranks last.
double best_fraction(const report_entry& entry);

// Applies --only. A diagnostic about a whole file stays.
void keep_only(const std::vector<std::string>& patterns, std::vector<report_entry>& entries,
               std::vector<diagnostic>& diagnostics);

// By errors, then warnings, then occupancy, then local memory.
ranking worst_first(const std::vector<report_entry>& entries, const std::vector<diagnostic>& diagnostics);

// Raise this when a field of the report goes or changes its meaning. Adding one does not raise it.
inline constexpr int json_version = 1;

// A line for each of the first `most` kernels.
std::string as_summary(const ranking& kernels, std::size_t most);

std::string as_table(const ranking& kernels);
std::string as_html(const ranking& kernels, const std::vector<diagnostic>& diagnostics);
std::string as_json(const std::vector<report_entry>& entries, const std::vector<diagnostic>& diagnostics);

struct baseline_block {
  int threads;
  long long extern_bytes;
  int blocks_per_sm;
};

struct baseline_entry {
  std::string symbol;
  std::string architecture;
  std::string location;
  long long local_bytes = 0;
  bool spills = false;
  std::vector<baseline_block> blocks;  // those that its descriptor allowed
};

extern const bool reads_baselines;  // false if the gate was compiled without nlohmann/json

// Throws bad_input.
std::vector<baseline_entry> parse_baseline(std::string_view text);

// Whether any entry is worse. A kernel or an architecture that only one side has gets a note.
bool compare_with_baseline(const std::vector<report_entry>& entries,
                           const std::vector<baseline_entry>& baseline, const std::string& path,
                           diagnostic_list& diagnostics);

}  // namespace preflight::detail::verify
