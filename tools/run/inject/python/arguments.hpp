// Pairs the values of a call from Python with its launch's arguments, and checks their types and layouts.
#pragma once

#include "run/inject/checks.hpp"

namespace preflight::detail::run {

struct python_arguments {
  analysis::framework_facts facts;
  std::string mismatch;  // the first value whose type the kernel does not take
  std::string remark;

  // " That is argument x (float32, shape (8,)).", to follow a sentence that has only its number. May be
  // empty.
  std::string identify(int argument) const;
};

// For a launch with no call from Python, the facts have only the pools.
python_arguments check_python_arguments(const intercepted_launch& launch);

}  // namespace preflight::detail::run
