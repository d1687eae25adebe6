__global__ void has_no_descriptor(int* data) {
  __shared__ char flags[10];
  extern __shared__ unsigned counts[];
  flags[threadIdx.x % 10] = 1;
  __syncthreads();
  data[0] = static_cast<int>(counts[1]) + flags[data[1]];
}

int main() {}
