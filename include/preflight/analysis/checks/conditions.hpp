// The checks that need no length: asserts, traps, termination, alignment, and the rules on operands.
#pragma once

#include <preflight/analysis/footprint.hpp>
#include <preflight/analysis/search/event_search.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class condition_checker {
 public:
  site_verdicts verdicts;
  int failures_by_data = 0;

  condition_checker(const program& code, event_search& search) : code_(code), search_(search), g_(search.g) {}

  // An assert on loaded data is the kernel's own check of that data, and so leaves nothing unknown.
  void check_failure(const event& e) {
    if (e.fails != check_kind::assertion && e.fails != check_kind::termination)
      return check_operand(e, e.fails, 1);
    failures_by_data += e.fails == check_kind::assertion && search_.depends_on_data(e) ? 1 : 0;
    find_violation(e, e.fails, 1);
  }

  void check_alignment(const event& e) {
    if (e.misalignment == value()) return;
    if (g_.has(e.misalignment).unknown_base) return check_placement(e);
    // A pointer that was loaded may have any alignment, and no search could tell.
    if (e.array.kind == base_kind::absolute && g_.has(e.begin).is_uncertain())
      return verdicts.add_unknown(check_kind::alignment, unknown_reason::data, e.site, e.array);
    check_operand(e, check_kind::alignment, e.misalignment);
  }

 private:
  // Looks for a thread in which `error` is surely positive. False if the search shows that there is none.
  bool find_violation(const event& e, check_kind check, const value& error) {
    if (verdicts.is_violated(e.site)) return true;
    const search_result sure = search_.find_witness(e, error, 0, 1);
    if (sure.found) verdicts.add_violation(check, *sure.found);
    if (sure.bound > 0) verdicts.add_unknown(check, unknown_reason::budget, e.site, e.array);
    return sure.bound > 0;
  }

  // The operand is wrong where `error` is positive.
  void check_operand(const event& e, check_kind check, const value& error) {
    const bool is_uncertain = g_.has(error).is_uncertain();
    if (!is_uncertain && find_violation(e, check, error)) return;
    if ((is_uncertain || search_.depends_on_data(e)) && search_.find_bound(e, error, 0, 1) > 0)
      verdicts.add_unknown(check, unknown_reason::data, e.site, e.array);
  }

  // The access needs more alignment than its variable declares. ptxas may give it that, so it is no
  // violation.
  void check_placement(const event& e) {
    const bool is_declared = e.array.kind == base_kind::variable || e.array.kind == base_kind::extern_shared;
    const int variable = is_declared ? e.array.index : e.array.kind == base_kind::span ? e.array.byte : -1;
    if (variable >= 0 && code_.variables[variable].packed_alignment >= e.alignment) {
      const value error = modulo(g_, e.begin - code_.sites[e.site].unused_bytes, e.alignment);
      if (!g_.is_out_of_budget() && (error == value() || search_.find_bound(e, error, 0, 1) <= 0)) return;
    }
    verdicts.add_unknown(check_kind::alignment, unknown_reason::layout, e.site, e.array);
  }

  const program& code_;
  event_search& search_;
  graph& g_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
