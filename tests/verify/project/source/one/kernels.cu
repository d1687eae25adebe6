#include "../settings.h"

__device__ float fetch(int i);

__attribute__((visibility("default"))) __global__ void scale(float* data) {
#if defined(__CUDACC_RDC__)
  data[0] = fetch(1);
#elif SCALE_USES_EXTERN
  extern __shared__ float tile[];
  data[0] = tile[1];
#else
  data[0] = 2;
#endif
}
