// Generated kernels that are compiled with the tests, and whose true reach the CPU finds by walking each
// thread.
#pragma once

#include <vector>

#include "dry_run/generated/prelude.cuh"

namespace generated {

struct compiled_kernel {
  unsigned seed;
  void (*kernel)(const float*, float*, const int*, float*, sizes);
  void (*walk)(recording&, const place&, const sizes&);
};

template <class Body>
compiled_kernel entry_for(unsigned seed) {
  return {seed, touch<Body>, [](recording& memory, const place& c, const sizes& s) {
            Body::run(memory, c, s.n, s.m, s.p, s.q);
          }};
}

std::vector<compiled_kernel> compiled_kernels();

}  // namespace generated
