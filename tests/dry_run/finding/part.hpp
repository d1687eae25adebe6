#pragma once

#include <preflight/preflight.cuh>

namespace pf = preflight;

struct built_part {
  pf::kernel_ref<void(float*)> in_unnamed_namespace;
  pf::kernel_ref<void(float*)> declared_static;
};

// The number is the part's place in CMakeLists.txt.
template <int Number>
built_part part();
