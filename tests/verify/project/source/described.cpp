#include <preflight/preflight.cuh>

void scale(float* data);
constexpr preflight::kernel<scale> scale_kernel{};
