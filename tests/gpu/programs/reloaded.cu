// Built as two shared libraries of the same size, which the loader puts at one address in turn.
#ifndef NUMBER
#define NUMBER 1
#endif

namespace {
__global__ void write_number(int* out) { *out = NUMBER; }
}  // namespace

extern "C" void* kernel_stub() { return reinterpret_cast<void*>(write_number); }
