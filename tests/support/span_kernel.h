// For NVRTC: a header that uses pf::shared_span, and includes nothing.
__global__ void first_of_span(float* out, pf::shared_span<float> span) { *out = span[0]; }
