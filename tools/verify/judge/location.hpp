// The line that a message points at: the descriptor's where the source leaves no doubt, else the kernel's.
#pragma once

#include "verify/judge/unit.hpp"

namespace preflight::detail::verify {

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

// The descriptors that may be of this kernel. None if they are too many to compare with each record.
inline const std::vector<descriptor_site>& candidate_sites(unit& from, const std::string& name) {
  constexpr std::size_t most_compared = 64;
  static const std::vector<descriptor_site> none;
  const auto& descriptors = from.sites().descriptors;
  for (const std::string& key : {bare_name(name), unqualified(name)}) {
    const auto found = descriptors.find(key);
    if (found != descriptors.end() && found->second.size() <= most_compared) return found->second;
  }
  return none;
}

inline std::string descriptor_location(unit& from, unit* home, const description& d,
                                       const std::string& name) {
  const descriptor_site* best = nullptr;
  int best_score = -1;
  bool is_tied = false;
  for (const descriptor_site& site : candidate_sites(from, name)) {
    const int score = likeness(site.text, d, name);
    if (score > best_score) {
      best = &site;
      best_score = score;
      is_tied = false;
    } else if (best && score == best_score && site.text != best->text) {
      is_tied = true;
    }
  }
  if (best && !is_tied) return best->location;
  const kernel_site* const kernel = home ? home->sites().kernel_named(name) : nullptr;
  return kernel ? kernel->location() : from.source();
}

}  // namespace preflight::detail::verify
