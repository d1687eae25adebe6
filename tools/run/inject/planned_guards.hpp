// What the dry run hands to guards.cpp.
#pragma once

#include <preflight/guard/plan.hpp>

namespace preflight::detail::run {

struct planned_guards {
  guard::guard_plan plan;
  std::shared_ptr<const std::string> symbol;
};

}  // namespace preflight::detail::run
