// Caches whether a candidate is eligible for a call, so that a repeated call takes no lock and no dry run.
#pragma once

#include <preflight/tune/choose/candidate.hpp>
#include <preflight/tune/choose/ranking_table.hpp>

#include <memory>
#include <mutex>
#include <optional>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// A fixed-size hash table, keyed by the argument bits that the answer depends on. A lookup probes 8 entries.
class eligibility_cache {
 public:
  std::mutex lock;  // held for add_to_key and insert; find needs none

  // Lists the words of the tuner's parameters. It must run before the first call.
  void initialise(const candidate& first) {
    for (int i = 0; i < first.tuner_argument_count; ++i) {
      const parameter& p = first.described.parameters[i];
      const bool is_integer = p.kind == value_kind::signed_integer || p.kind == value_kind::unsigned_integer;
      has_structs_ = has_structs_ || (p.kind == value_kind::other && p.bytes > sizeof(short));
      if (p.pointee != pointee_kind::none) words_.emplace_back(i, offsetof(memory_range, bytes), 8, ~0ULL);
      for (unsigned at = 0; at < p.bytes; at += 8)
        words_.emplace_back(i, at, std::min(p.bytes - at, 8U), is_integer ? ~0ULL : 0);
    }
  }

  bool has_structs() const { return has_structs_; }

  // Hashes integers, buffer lengths and the bits given to add_to_key. `launch_hash` identifies the candidate
  // and the launch shapes.
  PREFLIGHT_INLINE std::uint64_t key_of(void* const* values, std::uint64_t launch_hash) const {
    std::uint64_t key = mix_bits(launch_hash ^ generation_.load(std::memory_order_acquire));
    for (const key_word& each : words_) {
      std::uint64_t word = 0;
      const char* const start = static_cast<const char*>(values[each.argument]) + each.offset;
      each.bytes == 8   ? std::memcpy(&word, start, 8)
      : each.bytes == 4 ? std::memcpy(&word, start, 4)
                        : std::memcpy(&word, start, each.bytes);
      key = mix_bits(key ^ (word & each.bits.load(std::memory_order_relaxed))) +
            (word >> 32 != 0 ? 1 : 0);  // tells a null pointer from a real one
    }
    return key | 1;
  }

  PREFLIGHT_INLINE std::optional<bool> find(std::uint64_t key) const {
    for (std::size_t i = 0; i < ways; ++i) {
      const std::uint64_t entry = entry_at(key, i).load(std::memory_order_relaxed);
      if ((entry | 1) == key) return (entry & 1) != 0;
    }
    return {};
  }

  // Adds argument bits that a dry run depended on to all later keys.
  void add_to_key(const argument_part& part) {
    for (key_word& each : words_) {
      const int shift = part.offset - static_cast<int>(each.offset);
      if (each.argument != part.argument || shift >= 8 || shift + part.bytes <= 0) continue;
      std::uint64_t bits = shift == 0 && part.bytes == 8 ? part.bits : ~0ULL;
      if (shift + part.bytes < 8) bits &= (1ULL << 8 * (shift + part.bytes)) - 1;
      if (shift > 0) bits &= ~0ULL << 8 * shift;
      if ((bits & ~each.bits.fetch_or(bits)) != 0) ++generation_;
    }
  }

  void insert(std::uint64_t key, bool is_eligible) {
    std::size_t way = 0;
    while (way < ways && entry_at(key, way) != 0) ++way;
    entry_at(key, way < ways ? way : ++replaced_ % ways) = is_eligible ? key : key - 1;
  }

 private:
  static constexpr std::size_t entry_count = 1 << 15;
  static constexpr std::size_t ways = 8;

  struct key_word {
    key_word(int its_argument, std::size_t its_offset, unsigned its_bytes, std::uint64_t its_bits)
        : argument(its_argument),
          offset(static_cast<unsigned>(its_offset)),
          bytes(its_bytes),
          bits(its_bits) {}

    int argument;
    unsigned offset;
    unsigned bytes;
    std::atomic<std::uint64_t> bits;
  };

  PREFLIGHT_INLINE std::atomic<std::uint64_t>& entry_at(std::uint64_t key, std::size_t way) const {
    return entries_[((key >> 32) + way) % entry_count];
  }

  std::deque<key_word> words_;
  bool has_structs_ = false;
  std::atomic<std::uint64_t> generation_{0};  // rises when the key grows, which invalidates old entries
  std::size_t replaced_ = 0;
  // Each entry is a key, with its lowest bit cleared if the candidate is not eligible.
  std::unique_ptr<std::atomic<std::uint64_t>[]> entries_ =
      std::make_unique<std::atomic<std::uint64_t>[]>(entry_count);
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
