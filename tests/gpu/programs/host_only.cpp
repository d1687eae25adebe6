#include <gpu/programs/parts.hpp>

namespace pf = preflight;

void launch_from_host_file(void (*kernel)(int*), int* count) {
  count_kernel{kernel}.configure(pf::grid(1), pf::block(1))(count);
}
