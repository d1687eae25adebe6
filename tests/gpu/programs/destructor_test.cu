// Launches during static destruction. Each must run or be refused with a message, and none may crash.
#include <gpu/programs/parts.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace pf = preflight;

namespace {

using plan = decltype(add_one_kernel)::plan_type;

struct launches_last {
  const char* expected;  // in the message; null when the launch must run
  plan kept;
  int* count = nullptr;

  ~launches_last() {
    if (!count) return;
    for (const plan& tried : {kept, add_one_kernel.configure(pf::grid(1), pf::block(1))}) {
      const pf::status outcome = tried.try_launch(count);
      std::printf("%s\n", outcome.ok() ? "launched" : outcome.message());
      std::fflush(stdout);
      if (expected ? !std::strstr(outcome.message(), expected) : !outcome.ok()) std::_Exit(1);
    }
    int counted = 0;
    if (!expected &&
        (cudaMemcpy(&counted, count, sizeof(int), cudaMemcpyDeviceToHost) != cudaSuccess || counted != 2))
      std::_Exit(1);
  }
};

launches_last after_cuda{"shut down", {}};

}  // namespace

int main() {
  int* count = nullptr;
  if (cudaMalloc(&count, sizeof(int)) != cudaSuccess || cudaMemset(count, 0, sizeof(int)) != cudaSuccess)
    return 77;
  // This is constructed after CUDA has started, and so is destroyed before CUDA shuts down.
  static launches_last before_cuda{nullptr, {}};
  before_cuda.kept = after_cuda.kept = add_one_kernel.configure(pf::grid(1), pf::block(1));
  before_cuda.count = after_cuda.count = count;
  return 0;
}
