// One library that stands for both libcuda and libcupti, on the runtime's fake driver.
#pragma once

#include <cupti.h>

#include <functional>

#include "runtime/fake_cuda.hpp"

namespace fake {

// As cuInit: loads the library that CUDA_INJECTION64_PATH names.
void start();

// Makes a call of the driver's, between the two callbacks that CUPTI would give.
CUresult call(const char* name, const void* parameters, const std::function<CUresult()>& body);

// cuLaunchKernel, with a CUkernel.
CUresult launch_on(cudaStream_t stream, kernel& launched, unsigned blocks, unsigned threads,
                   unsigned shared_bytes, std::vector<void*> arguments);

}  // namespace fake
