#include "../settings.h"

__device__ float fetch(int i) {
#if SCALE_USES_EXTERN
  extern __shared__ float tile[];
  return tile[i];
#else
  return static_cast<float>(i);
#endif
}

__attribute__((visibility("default"))) __global__ void __launch_bounds__(SHIFT_BOUND) shift(float* data) {
  data[0] = fetch(1);
}
