// A proof must hold for any loaded data. ptx/cases_test.cpp explains the comments.

extern "C" {

// launch: [8] [1024] 0
// launch: [8] [1020] 0
// launch: [8] [1024]+512 0
__global__ void narrow_indices(const char* in, volatile float* out, int /*n*/) {
  out[static_cast<unsigned char>(in[0])] = 1;               // write: proved, unknown data, unknown data
  out[static_cast<signed char>(in[1])] = 2;                 // write: unknown data, unknown data, proved
  out[reinterpret_cast<const unsigned*>(in)[1] >> 24] = 3;  // write: proved, unknown data, unknown data
}

// launch: [8] [40] 10
// launch: [8] [36] 10
__global__ void clamps(const int* in, volatile float* out, int n) {
  const int index = in[0];
  out[min(max(index, 0), n - 1)] = 1;         // write: proved, unknown data
  out[min(index, n - 1)] = 2;                 // write: unknown data, unknown data
  out[index % n] = 3;                         // write: unknown data, unknown data
  out[static_cast<unsigned>(index) % n] = 4;  // write: proved, unknown data
  out[min(abs(index), n - 1)] = 5;            // write: unknown data, unknown data
}

// launch: [400] [404] 100
// launch: [400] [400] 100
// launch: [396] [404] 100
__global__ void first_negative(const int* in, float* out, int n) {
  int i = 0;
  while (i < n && in[i] >= 0) ++i;  // read: proved, proved, unknown data
  out[i] = 1;                       // write: proved, unknown data, proved
}

// launch: [400] null 0
__global__ void string_length(const volatile char* in, float* /*out*/, int /*n*/) {
  while (*in != 0) ++in;  // read: unknown data
}

// The index is the last iteration's, but for the first.
// launch: [400] [64] 15
// launch: [400] [60] 14
// launch: [400] [64] 16
__global__ void previous_index(const int* in, volatile float* out, int first) {
  int index = first;
  for (int i = 0; i < 100; ++i) {
    out[index] = 1;  // write: proved, unknown data, unknown data
    index = in[i] & 15;
  }
}

// launch: [400] [396] 99
// launch: [400] [392] 99
__global__ void compaction(const int* in, float* out, int n) {
  int count = 0;
  for (int i = 0; i < n; ++i) {
    if (in[i] > 0) out[count++] = 1;  // write: unknown data, unknown data
  }
}

// launch: [4] [64] 0
// launch: [4] [60] 0
__global__ void through_local_array(const int* in, float* out, int n) {
  int places[4] = {0, 1, 2, 3};
  places[*in & 3] = 15;
  out[places[n]] = 1;  // write: unknown data, unknown data
}

// launch: block=32 [128] [128] 0
// launch: block=32 [128] [124] 0
__global__ void ballot_rank(const int* in, float* out, int /*n*/) {
  const unsigned votes = __ballot_sync(~0U, in[threadIdx.x] > 0);
  out[__popc(votes & ((1U << threadIdx.x) - 1))] = 1;  // write: proved, unknown data
}

// launch: block=32 [128] [128] 5
// launch: block=32 [128] [124] 5
__global__ void swapped_buffers(float* first, float* second, int n) {
  for (int step = 0; step < n; ++step) {
    const float value = first[threadIdx.x];  // read: proved, violated
    second[threadIdx.x] = value + 1;         // write: proved, violated
    __syncthreads();
    float* const read = first;
    first = second;
    second = read;
  }
}

}  // extern "C"
