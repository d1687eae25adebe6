// Launches once and prints any refusal, for the tests of what the environment and a missing GPU do.
#include <preflight/preflight.cuh>

#include <cstdio>

namespace pf = preflight;

void lone() {}

#ifdef WITH_FAKE_CUDA
#include <runtime/fake_cuda.hpp>
const fake::kernel compiled{reinterpret_cast<const void*>(lone), "lone"};
#endif

int main() {
  const pf::status outcome = pf::kernel<lone>{}.configure(pf::grid(2), pf::block(64)).try_launch();
  std::printf("%s\n", outcome.code() == pf::errc::no_device ? "no device"
                      : outcome.ok()                        ? "launched"
                                                            : "refused");
  std::printf("%s", outcome.message());
}
