#include <preflight/preflight.cuh>

#include <cstdio>

namespace pf = preflight;

__global__ void nothing() {}

int main() {
  const pf::status launched = pf::kernel<nothing>{}.configure(pf::grid(1), pf::block(1)).try_launch();
  std::printf("%s\n", launched.ok() ? "launched" : launched.message());
  return launched.ok() || launched.code() == pf::errc::no_device ? 0 : 1;
}
