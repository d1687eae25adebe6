// Caches each kernel's program, and each footprint under just the inputs that it depends on.
#pragma once

#include <preflight/analysis/generalise.hpp>
#include <preflight/dry_run/cache/bounded_cache.hpp>
#include <preflight/dry_run/cache/guard_cache.hpp>
#include <preflight/dry_run/find/finder.hpp>
#include <preflight/library/loaded.hpp>

#include <chrono>
#include <mutex>
#include <utility>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL cached_kernel {
  kernel_code code;
  std::vector<argument_read> reads;  // the bytes of its arguments that any analysis has read
  std::uint64_t serial = 0;          // changes with `reads`, so that no older key matches
  std::vector<std::vector<argument_read>>
      unknown_values{};                        // each a set of scalars that some footprint is independent of
  std::vector<argument_read> needed_values{};  // scalars that a costly footprint does depend on
  bool had_costly_analysis = false;
  std::unique_ptr<guard_cache> guards = std::make_unique<guard_cache>();
};

struct PREFLIGHT_LOCAL name_driver : driver_table {
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12030, function_name, "cuFuncGetName", const char**, CUfunction);
};

class PREFLIGHT_LOCAL analysis_cache {
 public:
  // Never destroyed, since a destructor may launch.
  static analysis_cache& instance() {
    static auto* const only = new analysis_cache;
    return *only;
  }

  // `function` is null with a profile.
  std::shared_ptr<cached_kernel> kernel(kernel_state& state, CUfunction function, const target& gpu) {
    const auto key = [&]() -> const std::string& {
      return start_key(kernel_key_, 0, identity_of(state), &state, gpu);
    };
    if (auto known = locked([&] { return kernels_.find(key()); })) return known;
    const std::lock_guard<std::mutex> lock_finder(finding_);
    if (auto known = locked([&] { return kernels_.find(key()); })) return known;
    auto added = std::make_shared<cached_kernel>(cached_kernel{find(state, function, gpu), {}, 0});
    return locked([&] {
      added->serial = ++serials_;
      kernels_.add(key(), added, bytes_of(added->code.lowered) + added->code.excerpt.size());
      return added;
    });
  }

  // For a kernel whose stub is not known. It is looked for in the file that has `host_code`.
  kernel_code find_near(const void* host_code, CUfunction function, const target& gpu) {
    const std::lock_guard<std::mutex> lock_finder(finding_);
    return finder_.in_process({host_code, symbol_of(function), ""}, gpu);
  }

  // For a caller that finds and keeps its kernels itself.
  std::shared_ptr<cached_kernel> adopt(kernel_code code) {
    return std::make_shared<cached_kernel>(
        cached_kernel{std::move(code), {}, locked([&] { return ++serials_; })});
  }

  // One that is grouped by array has the verdicts on threads too.
  std::shared_ptr<const footprint> footprint_of(cached_kernel& kernel, const launch_inputs& launch,
                                                grouping groups) {
    if (auto known = locked([&] { return find_footprint(kernel, launch, groups); })) return known;
    auto added = std::make_shared<footprint>(analyse_new(kernel, launch, groups));
    const std::vector<overlap> overlaps =
        added->threads ? find_overlaps(*added, launch) : std::vector<overlap>();
    return locked([&] {
      if (add_reads(kernel.reads, added->reads)) kernel.serial = ++serials_;
      added->serial = ++serials_;
      const std::size_t bytes = sizeof(footprint) + added->heap_bytes();
      const std::string& key = key_of(kernel, launch, groups, index_of(kernel, added->unknown_values));
      // The next such launch needs a footprint to find its overlaps.
      if (!overlaps.empty() && !footprints_.find(key)) {
        auto ranges_alone = std::make_shared<footprint>(*added);
        ranges_alone->threads.reset();
        footprints_.add(key, ranges_alone, bytes);
      }
      footprints_.add(add_to_key(overlaps), added, bytes);
      return added;
    });
  }

  // Caches `compute(launch)`, which must be the same for all launches that have this footprint and this
  // `name`.
  template <class Result, class Compute>
  std::shared_ptr<const Result> derived(const footprint& touched, const launch_inputs& launch,
                                        std::string name, const Compute& compute) {
    name += " " + std::to_string(touched.serial);
    if (auto known = locked([&] { return derived_.find(name); }))
      return std::static_pointer_cast<const Result>(known);
    launch_inputs general = launch;
    general.unknown_values = touched.unknown_values;
    auto added = std::make_shared<const Result>(compute(general));
    locked([&] { derived_.add(name, added, 256); });
    return added;
  }

  std::vector<argument_read> reads_of(const cached_kernel& kernel) {
    return locked([&] { return kernel.reads; });
  }

  static constexpr std::size_t max_kernel_bytes = std::size_t{64} << 20;
  static constexpr std::size_t max_footprint_bytes = std::size_t{16} << 20;

 private:
  template <class Action>
  auto locked(const Action& action) -> decltype(action()) {
    const std::lock_guard<std::mutex> lock(caches_);
    return action();
  }

  static footprint with_threads(const program& code, const launch_inputs& launch,
                                std::set<block_id> widened) {
    analyser executed(code, launch);
    footprint found = executed.analyse(grouping::by_array, std::move(widened));
    executed.check_threads(found);
    return found;
  }

  footprint analyse_new(cached_kernel& kernel, const launch_inputs& launch, grouping groups) {
    const program& code = kernel.code.lowered;
    footprint found =
        groups == grouping::by_array ? with_threads(code, launch, {}) : analyse(code, launch, groups);
    if (found.why_incomplete == unknown_reason::budget || found.has_thread_finding) return found;
    launch_inputs general = launch;
    footprint wider = generalised_if_costly(kernel, general, groups, found);
    if (general.unknown_values.empty()) return found;
    if (!found.threads) return wider;
    wider = with_threads(code, general, found.widened_loops);
    return wider.threads && has_same_results(*wider.threads, *found.threads) ? wider : found;
  }

  // A slow analysis should not be repeated for each value of a scalar that does not affect it.
  footprint generalised_if_costly(cached_kernel& kernel, launch_inputs& launch, grouping groups,
                                  footprint found) {
    constexpr long long costly = 12000;
    const program& code = kernel.code.lowered;
    std::vector<argument_read> needed;
    if (!found.widened_loops.empty()) return generalised(code, launch, groups, std::move(found), needed);
    // Most kernels are analysed once, and most scalars are sizes. Each scalar is tried once for a kernel.
    if (found.work < costly || has_inexact_buffer_range(found) ||
        locked([&] { return !std::exchange(kernel.had_costly_analysis, true); }))
      return found;
    needed = locked([&] { return kernel.needed_values; });
    found = generalised(code, launch, groups, std::move(found), needed);
    locked([&] { kernel.needed_values = std::move(needed); });
    return found;
  }

  template <class... Parts>
  static char* put(char* at, const Parts&... parts) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    ((std::memcpy(at, static_cast<const void*>(&parts), sizeof(parts)), at += sizeof(parts)), ...);
    return at;
  }

  // Leaves `more` bytes at its end to be filled.
  template <class... Parts>
  static std::string& start_key(std::string& key, std::size_t more, const Parts&... parts) {
    const std::size_t length = (more + ... + sizeof(parts));  // NOLINT(bugprone-sizeof-expression)
    if (key.size() != length) key.resize(length);
    put(key.data(), parts...);
    return key;
  }

  // A state's address is used again after its library is unloaded. The clock gives the identity, as no
  // counter is shared by all copies of this header in a process.
  static unsigned long long identity_of(kernel_state& state) {
    unsigned long long known = __atomic_load_n(&state.identity, __ATOMIC_RELAXED);
    if (known != 0) return known;
    const unsigned long long fresh = std::chrono::steady_clock::now().time_since_epoch().count() | 1;
    return __atomic_compare_exchange_n(&state.identity, &known, fresh, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED)
               ? fresh
               : known;
  }

  // Empty with a profile.
  static std::string symbol_of(CUfunction function) {
    if (!function) return {};
    static const name_driver names;
    const char* symbol = nullptr;
    if (names.function_name) names.function_name(&symbol, function);
    return symbol ? symbol : "";
  }

  kernel_code find(const kernel_state& state, CUfunction function, const target& gpu) {
    if (state.is_loaded) {
      const auto& loaded = *static_cast<const loaded_kernel*>(state.key);
      return finder_.in_image(loaded.source->bytes, loaded.source->compiled_ptx, loaded.symbol, gpu);
    }
    text written;
    if (function || !state.name_needs_driver) state.add_name(state, written);
    return finder_.in_process({state.key, symbol_of(function), written.c_str()}, gpu);
  }

  static std::size_t bytes_of(const program& code) {
    std::size_t bytes = sizeof(cached_kernel) + code.slots.size() * sizeof(slot_info) +
                        code.sites.size() * sizeof(site) + code.variables.size() * sizeof(variable);
    if (code.simulated) bytes += code.simulated->heap_bytes();
    for (const site& each : code.sites) bytes += each.statement.capacity();
    for (const basic_block& block : code.blocks)
      bytes +=
          sizeof(block) + block.code.capacity() * sizeof(instruction) + block.live.capacity() * sizeof(slot);
    return bytes;
  }

  // True if `all` grew.
  static bool add_reads(std::vector<argument_read>& all, const std::vector<argument_read>& more) {
    const auto is_before = [](const argument_read& a, const argument_read& b) {
      return a.place() < b.place();
    };
    bool has_grown = false;
    for (const argument_read& read : more) {
      auto at = std::lower_bound(all.begin(), all.end(), read, is_before);
      const bool is_new = at == all.end() || is_before(read, *at);
      if (is_new) at = all.insert(at, read);
      has_grown = has_grown || is_new || (read.bits_used & ~at->bits_used) != 0;
      at->bits_used |= read.bits_used;
    }
    return has_grown;
  }

  // Among the kernel's sets of unknown values, from 1. It is 0 for an empty set, and where there are too
  // many.
  static std::size_t index_of(cached_kernel& kernel, const std::vector<argument_read>& unknown) {
    constexpr std::size_t max_sets = 8;
    auto& sets = kernel.unknown_values;
    for (std::size_t i = 0; i < sets.size(); ++i) {
      if (sets[i].size() == unknown.size() &&
          std::all_of(unknown.begin(), unknown.end(),
                      [&](const argument_read& each) { return is_among(each, sets[i]); }))
        return i + 1;
    }
    if (unknown.empty() || sets.size() == max_sets) return 0;
    sets.push_back(unknown);
    return sets.size();
  }

  std::shared_ptr<const footprint> find_footprint(const cached_kernel& kernel, const launch_inputs& launch,
                                                  grouping groups) {
    for (std::size_t set = 0; set <= kernel.unknown_values.size(); ++set) {
      std::shared_ptr<const footprint> known = footprints_.find(key_of(kernel, launch, groups, set));
      if (known && groups == grouping::by_array) {
        const std::vector<overlap> overlaps = find_overlaps(*known, launch);
        if (!overlaps.empty()) known = footprints_.find(add_to_key(overlaps));
      }
      if (known && (known->threads || groups != grouping::by_array)) return known;
    }
    return nullptr;
  }

  const std::string& key_of(const cached_kernel& kernel, const launch_inputs& launch, grouping groups,
                            std::size_t unknown_set) {
    const std::size_t read_bytes = kernel.reads.size() * (sizeof(bool) + sizeof(std::uint64_t));
    start_key(key_, read_bytes, kernel.serial, groups, unknown_set, launch.block, launch.grid, launch.cluster,
              launch.shared_bytes, launch.extern_start);
    char* at = key_.data() + key_.size() - read_bytes;
    for (const argument_read& read : kernel.reads) {
      const bool is_unknown = unknown_set != 0 && is_among(read, kernel.unknown_values[unknown_set - 1]);
      const std::uint64_t word =
          is_unknown ? 0 : launch.arguments[read.argument].word_at(read.offset, read.bytes);
      const bool is_likely = likely_addresses.has(word);
      at = put(at, is_likely, is_likely ? word & read.bits_used : word);
    }
    return key_;
  }

  const std::string& add_to_key(const std::vector<overlap>& overlaps) {
    return overlaps.empty() ? key_
                            : key_.append(reinterpret_cast<const char*>(overlaps.data()),
                                          overlaps.size() * sizeof(overlap));
  }

  std::mutex finding_;
  finder finder_;
  std::mutex caches_;
  bounded_cache<cached_kernel> kernels_{max_kernel_bytes};
  bounded_cache<const footprint> footprints_{max_footprint_bytes};
  bounded_cache<const void> derived_{max_footprint_bytes / 16};
  std::uint64_t serials_ = 0;
  std::string key_;  // these two are reused, so that a hit allocates nothing
  std::string kernel_key_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
