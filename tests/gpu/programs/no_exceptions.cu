#include <gpu/programs/parts.hpp>

namespace pf = preflight;

pf::status try_without_exceptions(int threads, int* count) {
  return add_one_kernel.configure(pf::grid(1), pf::block(threads)).try_launch(count);
}
