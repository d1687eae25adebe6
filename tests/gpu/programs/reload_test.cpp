// Tests a kernel_ref into a shared library that is unloaded and replaced. All parts share one cudart.
#include <support/gpu.hpp>

#include <dlfcn.h>

#ifndef RELOADED
#define RELOADED "", ""
#endif

TEST_CASE("each library's own kernel runs") {
  const char* const paths[] = {RELOADED};
  for (int round = 0; round < 6; ++round) {
    void* const library = dlopen(paths[round % 2], RTLD_NOW);
    REQUIRE(library);
    void* const stub = reinterpret_cast<void* (*)()>(dlsym(library, "kernel_stub"))();
    MESSAGE(stub);
    const device_array<int> out;
    pf::kernel_ref{reinterpret_cast<void (*)(int*)>(stub)}.configure(pf::grid(1), pf::block(1))(out.get());
    CHECK(out.first() == 1 + round % 2);
    REQUIRE(dlclose(library) == 0);
  }
}
