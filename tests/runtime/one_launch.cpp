// Launches once and prints any refusal. CTest runs it to test the environment, a missing GPU and the exit.
#include <preflight/preflight.cuh>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace pf = preflight;

void lone() {}

#ifdef WITH_FAKE_CUDA
#include <runtime/fake_cuda.hpp>
fake::kernel compiled{reinterpret_cast<const void*>(lone), "lone"};

const std::string ending = std::getenv("LAUNCH_ENDS") ? std::getenv("LAUNCH_ENDS") : "";

void before_launch() { compiled.never_ends = !ending.empty(); }

void after_launch() {
  if (ending.rfind("in_reset", 0) == 0) fake::primary_context(0).id += 100;
  if (ending == "in_fault" || ending == "in_explained_fault") fake::fault(CUDA_ERROR_ILLEGAL_ADDRESS);
  if (ending == "in_explained_fault") static_cast<void>(pf::diagnose(CUDA_ERROR_ILLEGAL_ADDRESS));
  if (ending == "in_reset_and_failure") std::exit(1);
}
#else
void before_launch() {}
void after_launch() {}
#endif

int main() {
  before_launch();
  const pf::status outcome = pf::kernel<lone>{}.configure(pf::grid(2), pf::block(64)).try_launch();
  if (std::getenv("LAUNCH_AGAIN")) pf::kernel<lone>{}.configure(pf::grid(1), pf::block(1))();
  std::printf("%s\n", outcome.code() == pf::errc::no_device ? "no device"
                      : outcome.ok()                        ? "launched"
                                                            : "refused");
  std::printf("%s", outcome.message());
  after_launch();
}
