// The line that a message points at: the descriptor's where the source leaves no doubt, else the kernel's.
#pragma once

#include "verify/judge/unit.hpp"

namespace preflight::detail::verify {

// The line of the last __global__ function with that name, which is its definition. Empty if there is none.
inline std::string kernel_location(unit& home, const std::string& name) {
  const auto [first, last] = home.sites().kernels.equal_range(bare_name(name));
  return first == last ? "" : std::prev(last)->second.location;
}

// How well a descriptor's text fits a record; negative if it has other traits.
inline int likeness(const std::string& text, const description& d, const std::string& name) {
  const struct {
    const char* trait;
    bool is_present;
    long long number;
  } traits[] = {
      {"max_threads<", d.bounds.max_threads != unstated, d.bounds.max_threads},
      {"exact_block<", d.bounds.has_exact, static_cast<long long>(d.bounds.exact.x)},
      {"max_local<", d.max_local != unstated, d.max_local},
      {"static_shared<", d.static_bytes != unstated, 0},
      {"targets<", d.target_count > 0, d.targets[0]},
      {"per_thread<", d.sizing == shared_sizing::per_thread, d.sizing_count},
      {"elements<", d.sizing == shared_sizing::fixed, d.sizing_count},
  };
  int score = contains(text, without_spaces(name)) ? 4 : 0;
  for (const auto& [trait, is_present, number] : traits) {
    if (contains(text, trait) && !is_present) return -1;
    if (contains(text, trait)) ++score;
    if (contains(text, joined(trait, number, ">")) || contains(text, joined(trait, number, ","))) ++score;
  }
  if (contains(text, "min_threads<") == (d.bounds.min_threads > 1)) ++score;
  if (contains(text, "extern_shared<") == (d.array_count > 0)) ++score;
  return score;
}

inline std::string descriptor_location(unit& from, unit* home, const description& d,
                                       const std::string& name) {
  const source_site* best = nullptr;
  int best_score = -1;
  bool is_tied = false;
  const auto [first, last] = from.sites().descriptors.equal_range(bare_name(name));
  for (auto site = first; site != last; ++site) {
    const int score = likeness(site->second.text, d, name);
    if (score > best_score) {
      best = &site->second;
      best_score = score;
      is_tied = false;
    } else if (best && score == best_score && site->second.text != best->text) {
      is_tied = true;
    }
  }
  if (best && !is_tied) return best->location;
  const std::string kernel = home ? kernel_location(*home, name) : "";
  return kernel.empty() ? from.source() : kernel;
}

}  // namespace preflight::detail::verify
