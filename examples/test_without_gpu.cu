// A launch that is tested on a machine with no GPU and no driver, as in most CI. Build it with -arch=sm_90.
#include <preflight/dry_run.hpp>

#include "example.hpp"

__global__ void smooth(const float* in, float* out, int n, int radius) {
  extern __shared__ float window[];
  const int first = blockIdx.x * blockDim.x - radius;
  for (int i = threadIdx.x; i < static_cast<int>(blockDim.x) + 2 * radius; i += blockDim.x)
    window[i] = in[min(max(first + i, 0), n - 1)];
  __syncthreads();
  float sum = 0;
  for (int i = 0; i <= 2 * radius; ++i) sum += window[threadIdx.x + i];
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  if (own < n) out[own] = sum / (2 * radius + 1);
}

inline constexpr pf::kernel<smooth, pf::extern_shared<float>> smooth_kernel{};

// The program would pass these options to configure, and the test passes them to dry_run.
auto smooth_options(int n, int halo) {
  return pf::options(pf::cover(n), pf::block<256>(), pf::shared<float>(256 + halo));
}

pf::dry_report on_h100(int n, int radius, int halo) {
  return pf::dry_run(smooth_kernel, pf::options(smooth_options(n, halo), pf::profile(90)),
                     pf::pretend<float>(n), pf::pretend<float>(n), n, radius);
}

int main() {
  for (const int n : {1, 257, 1000000007}) {
    const pf::dry_report right = on_h100(n, 3, 2 * 3);
    std::printf("n = %d: writes %lld B, with occupancy %.2f\n", n, right.reach(2).end,
                right.occupancy().fraction);
    for (const std::string& remark : right.remarks()) std::printf("%s\n", remark.c_str());
    if (!right || !right.complete()) return 1;
  }

  // The mistake: a halo on one side only.
  const pf::dry_report wrong = on_h100(1000, 3, 3);
  std::printf("%s\n", wrong.status().message());
  return wrong.status().code() == pf::errc::shared_memory ? 0 : 1;
}
