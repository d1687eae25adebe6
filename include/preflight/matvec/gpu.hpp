// The properties of a GPU that the choice of a tile depends on.
#pragma once

#include <preflight/support/version.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

struct gpu_facts {
  int sm = 0;        // its architecture, as in sm_90
  int compiled = 0;  // the architecture that its code was compiled for, which may be older
  int sms = 0;
  int shared_per_block = 0;  // bytes, with the opt-in
  int shared_per_sm = 0;
  bool has_fast_doubles = false;  // at least half of float's rate
  int device = 0;

  constexpr bool has_clusters() const { return compiled >= 90; }
  constexpr bool has_bulk_copies() const { return compiled >= 90; }
  constexpr bool has_overlap() const { return compiled >= 90; }
  constexpr bool has_double_fragments() const { return compiled >= 80; }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
