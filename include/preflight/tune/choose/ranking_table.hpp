// The tuned rankings for one GPU model. A call looks up the nearest with no lock and no allocation.
#pragma once

#include <preflight/check/facts.hpp>
#include <preflight/support/shared_list.hpp>

#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <vector>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class candidate;

PREFLIGHT_INLINE inline std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits + 1) * 0x9E3779B97F4A7C15;
  return bits ^ bits >> 32;
}

// Sizes match by nearness. A flag, which is a bool or an enum, must match exactly.
enum class key_kind : unsigned char { size, flag };
using key_kinds = std::vector<key_kind>;

// Only `is_used` changes after publishing. Calls read it with no lock, so it lives as long as the tuner.
struct ranking {
  std::vector<long long> key;
  std::vector<const candidate*> order;              // the winner first
  std::map<std::string, std::string> struct_sizes;  // as in tuning_record
  std::atomic<bool> is_used{true};
  ranking* next = nullptr;
};

// The callers of add and retire hold the tuner's lock.
class ranking_table {
 public:
  explicit ranking_table(const device_facts& device) : device_(device) {}

  ranking_table* next = nullptr;

  PREFLIGHT_INLINE bool is_for(const device_facts& device) const {
    return device.sm_count == device_.sm_count &&
           (device.ordinal == device_.ordinal || std::strcmp(device.name, device_.name) == 0);
  }

  ranking& add(const std::vector<long long>& key, std::vector<const candidate*> order,
               const std::map<std::string, std::string>& struct_sizes) {
    ranking& added = owned_.emplace_back();
    added.key = key;
    added.order = std::move(order);
    added.struct_sizes = struct_sizes;
    push_front(first_, &added);
    ++generation_;
    return added;
  }

  void retire(ranking& outdated) {
    outdated.is_used = false;
    ++generation_;
  }

  // Null if no ranking has the same flags.
  PREFLIGHT_INLINE const ranking* nearest(const long long* key, const key_kinds& kinds) const {
    std::uint64_t hash = mix_bits(generation_.load(std::memory_order_acquire));
    for (std::size_t i = 0; i < kinds.size(); ++i) hash = mix_bits(hash ^ static_cast<std::uint64_t>(key[i]));
    cache_entry& known = cache_[hash % cache_size];
    const ranking* found = known.found.load(std::memory_order_acquire);
    if (PREFLIGHT_LIKELY(known.checksum.load(std::memory_order_relaxed) == checksum_of(hash, found)))
      return found;
    found = search(key, kinds);
    known.found.store(found, std::memory_order_release);
    known.checksum.store(checksum_of(hash, found), std::memory_order_relaxed);
    return found;
  }

 private:
  static constexpr std::size_t cache_size = 1024;

  // The checksum covers the key and the ranking, so an entry that two threads half wrote reads as a miss.
  struct cache_entry {
    std::atomic<const ranking*> found{nullptr};
    std::atomic<std::uint64_t> checksum{0};
  };

  PREFLIGHT_INLINE static std::uint64_t checksum_of(std::uint64_t hash, const ranking* found) {
    return hash ^ reinterpret_cast<std::uintptr_t>(found);
  }

  // The product of the sizes' ratios, minus 1. It is 0 only for equal keys, and negative if a flag differs.
  static double distance(const long long* a, const long long* b, const key_kinds& kinds) {
    constexpr double epsilon = 1e-30;
    double factor = 1;
    bool is_same = true;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (a[i] == b[i]) continue;
      if (kinds[i] == key_kind::flag) return -1;
      is_same = false;
      const double x = std::abs(static_cast<double>(a[i])) + 1;
      const double y = std::abs(static_cast<double>(b[i])) + 1;
      factor *= (a[i] < 0) != (b[i] < 0) ? x * y : x > y ? x / y : y / x;
    }
    return is_same ? 0 : factor - 1 + epsilon;
  }

  // A tie goes to the larger key, whatever the order of tuning and loading.
  __attribute__((noinline)) const ranking* search(const long long* key, const key_kinds& kinds) const {
    const ranking* best = nullptr;
    double best_distance = 0;
    for (const ranking* each = load_head(first_); each; each = each->next) {
      const double away = each->is_used ? distance(key, each->key.data(), kinds) : -1;
      if (away < 0 || (best && (away > best_distance || (away == best_distance && each->key <= best->key))))
        continue;
      best = each;
      best_distance = away;
    }
    return best;
  }

  device_facts device_;
  std::deque<ranking> owned_;
  ranking* first_ = nullptr;
  std::atomic<std::uint64_t> generation_{0};
  mutable cache_entry cache_[cache_size];
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
