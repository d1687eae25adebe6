// A map that evicts its least recently used entries once it exceeds a size in bytes.
#pragma once

#include <preflight/support/version.hpp>

#include <memory>
#include <string>
#include <unordered_map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// It keeps two generations, so that a hit costs no bookkeeping. It is not thread-safe.
template <class Value>
class bounded_cache {
 public:
  explicit bounded_cache(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  // Null if it is not there.
  std::shared_ptr<Value> find(const std::string& key) {
    if (const auto young = young_.find(key); young != young_.end()) return young->second.value;
    const auto old = old_.find(key);
    if (old == old_.end()) return nullptr;
    const entry found = old->second;
    add(key, found.value, found.bytes);
    return found.value;
  }

  void add(const std::string& key, std::shared_ptr<Value> value, std::size_t bytes) {
    constexpr std::size_t overhead = 160;
    young_bytes_ += bytes + key.size() + overhead;
    if (young_bytes_ > max_bytes_ / 2) {
      old_ = std::move(young_);
      young_.clear();
      young_bytes_ = bytes + key.size() + overhead;
    }
    young_[key] = {std::move(value), bytes};
  }

 private:
  struct entry {
    std::shared_ptr<Value> value;
    std::size_t bytes;
  };

  std::unordered_map<std::string, entry> young_;
  std::unordered_map<std::string, entry> old_;
  std::size_t young_bytes_ = 0;
  std::size_t max_bytes_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
