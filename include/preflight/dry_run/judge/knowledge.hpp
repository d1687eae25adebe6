// Remembers each kernel's code, and each footprint by just what it was seen to depend on.
#pragma once

#include <preflight/dry_run/find/finder.hpp>
#include <preflight/dry_run/judge/bounded_cache.hpp>
#include <preflight/dry_run/search/survey.hpp>
#include <preflight/library/loaded.hpp>

#include <chrono>
#include <mutex>
#include <utility>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

struct known_kernel {
  kernel_code code;
  std::vector<argument_read> reads;  // all that any run of it has made
  std::uint64_t serial = 0;          // changes with `reads`, so that no older key matches
};

struct PREFLIGHT_LOCAL name_driver : driver_table {
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12030, function_name, "cuFuncGetName", const char**, CUfunction);
};

class PREFLIGHT_LOCAL knowledge {
 public:
  // Never destroyed, since a destructor may launch.
  static knowledge& of_process() {
    static auto* const only = new knowledge;
    return *only;
  }

  // `function` is null with a profile.
  std::shared_ptr<known_kernel> kernel(kernel_state& state, CUfunction function, const target& gpu) {
    const auto key = [&]() -> const std::string& { return start_key(0, identity_of(state), &state, gpu); };
    if (auto known = locked([&] { return kernels_.find(key()); })) return known;
    const std::lock_guard<std::mutex> one_search(finding_);
    if (auto known = locked([&] { return kernels_.find(key()); })) return known;
    auto added = std::make_shared<known_kernel>(known_kernel{find(state, function, gpu), {}, 0});
    return locked([&] {
      added->serial = ++serials_;
      kernels_.add(key(), added, bytes_of(added->code.followed));
      return added;
    });
  }

  // For a caller that finds and keeps its kernels itself.
  std::shared_ptr<known_kernel> adopt(kernel_code code) {
    return std::make_shared<known_kernel>(
        known_kernel{std::move(code), {}, locked([&] { return ++serials_; })});
  }

  std::shared_ptr<const footprint> footprint_of(known_kernel& kernel, const launch_facts& launch,
                                                grouping groups) {
    if (auto known = locked([&] { return footprints_.find(key_of(kernel, launch, groups)); })) return known;
    footprint found = survey(kernel.code.followed, launch, groups);
    const std::vector<argument_read> reads = std::exchange(found.reads, {});
    auto added = std::make_shared<const footprint>(std::move(found));
    return locked([&] {
      if (add_reads(kernel.reads, reads)) kernel.serial = ++serials_;
      footprints_.add(key_of(kernel, launch, groups), added,
                      sizeof(footprint) + added->reaches.capacity() * sizeof(reach));
      return added;
    });
  }

  std::vector<argument_read> reads_of(const known_kernel& kernel) {
    return locked([&] { return kernel.reads; });
  }

  static constexpr std::size_t most_kernel_bytes = std::size_t{64} << 20;
  static constexpr std::size_t most_footprint_bytes = std::size_t{16} << 20;

 private:
  template <class Action>
  auto locked(const Action& action) -> decltype(action()) {
    const std::lock_guard<std::mutex> lock(caches_);
    return action();
  }

  template <class... Parts>
  static char* put(char* at, const Parts&... parts) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    ((std::memcpy(at, static_cast<const void*>(&parts), sizeof(parts)), at += sizeof(parts)), ...);
    return at;
  }

  // Leaves `more` bytes at its end to be filled.
  template <class... Parts>
  std::string& start_key(std::size_t more, const Parts&... parts) {
    key_.resize((more + ... + sizeof(parts)));  // NOLINT(bugprone-sizeof-expression)
    put(key_.data(), parts...);
    return key_;
  }

  // A state's address is used again after its library is unloaded. The time serves, as no counter is shared
  // by all copies of this header in a process.
  static unsigned long long identity_of(kernel_state& state) {
    unsigned long long known = __atomic_load_n(&state.identity, __ATOMIC_RELAXED);
    if (known != 0) return known;
    const unsigned long long fresh = std::chrono::steady_clock::now().time_since_epoch().count() | 1;
    return __atomic_compare_exchange_n(&state.identity, &known, fresh, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED)
               ? fresh
               : known;
  }

  kernel_code find(const kernel_state& state, CUfunction function, const target& gpu) {
    if (state.is_loaded) {
      const auto& loaded = *static_cast<const loaded_kernel*>(state.key);
      return finder_.in_image(loaded.source->bytes, loaded.source->compiled_ptx, loaded.symbol, gpu);
    }
    const char* symbol = "";
    if (function) {
      static const name_driver names;
      if (names.function_name) names.function_name(&symbol, function);
    }
    text written;
    if (function || !state.is_named_by_cuda) state.add_name(state, written);
    return finder_.in_process({state.key, symbol ? symbol : "", written.c_str()}, gpu);
  }

  static std::size_t bytes_of(const program& code) {
    std::size_t bytes = sizeof(known_kernel) + code.slots.size() * sizeof(slot_info) +
                        code.sites.size() * sizeof(site) + code.variables.size() * sizeof(variable);
    for (const basic_block& block : code.blocks)
      bytes +=
          sizeof(block) + block.code.capacity() * sizeof(instruction) + block.live.capacity() * sizeof(slot);
    return bytes;
  }

  // True if `all` grew.
  static bool add_reads(std::vector<argument_read>& all, const std::vector<argument_read>& more) {
    const auto is_before = [](const argument_read& a, const argument_read& b) {
      return std::tie(a.argument, a.offset, a.bytes) < std::tie(b.argument, b.offset, b.bytes);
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

  const std::string& key_of(const known_kernel& kernel, const launch_facts& launch, grouping groups) {
    const std::size_t read_bytes = kernel.reads.size() * (sizeof(bool) + sizeof(std::uint64_t));
    start_key(read_bytes, kernel.serial, groups, launch.block, launch.grid, launch.cluster,
              launch.shared_bytes, launch.extern_start);
    char* at = key_.data() + key_.size() - read_bytes;
    for (const argument_read& read : kernel.reads) {
      const std::uint64_t word = launch.arguments[read.argument].word_at(read.offset, read.bytes);
      const bool is_likely = likely_addresses.has(word);
      at = put(at, is_likely, is_likely ? word & read.bits_used : word);
    }
    return key_;
  }

  std::mutex finding_;
  finder finder_;
  std::mutex caches_;
  bounded_cache<known_kernel> kernels_{most_kernel_bytes};
  bounded_cache<const footprint> footprints_{most_footprint_bytes};
  std::uint64_t serials_ = 0;
  std::string key_;  // used again and again, so that a hit allocates nothing
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
