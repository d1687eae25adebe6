#include <gpu/programs/parts.hpp>

namespace pf = preflight;

void launch_on_default_per_thread(int* count) { add_one_kernel.configure(pf::grid(1), pf::block(1))(count); }

void launch_on_null_per_thread(int* count) {
  add_one_kernel.configure(pf::grid(1), pf::block(1)).on(nullptr)(count);
}
