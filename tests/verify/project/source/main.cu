__global__ void has_no_descriptor(int* data) { data[0] = 1; }

int main() {}
