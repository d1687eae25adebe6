#include <preflight/preflight.cuh>

void shift(float* data);
constexpr preflight::kernel<shift, preflight::max_threads<128>, preflight::extern_shared<float>>
    shift_kernel{};
