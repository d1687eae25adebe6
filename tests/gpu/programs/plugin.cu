// Both libraries have a kernel and a descriptor of the same name, and a static cudart of their own.
#include <gpu/programs/parts.hpp>

#ifndef PLUGIN
#define PLUGIN 1
#endif

namespace pf = preflight;

namespace {

void launch(int threads, int* count) { add_one_kernel.configure(pf::grid(1), pf::block(threads))(count); }

__global__ void add_own_number(int* count) { *count += 10 * PLUGIN; }

}  // namespace

#if PLUGIN == 1
void open_plugin_1(plugin& opened) { opened = {launch, add_own_number}; }
#else
void open_plugin_2(plugin& opened) { opened = {launch, add_own_number}; }
#endif
