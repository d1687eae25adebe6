// Follows the blocks of PyTorch's caching allocator, which only its C++ interface reports as they change.
#pragma once

#include "run/inject/loaded_files.hpp"

namespace preflight::detail::run {

// Else each tensor is an allocation of CUDA's.
bool pytorch_caches_memory();

// `library` is libc10_cuda, and has just got a pool. If its allocator is not one that we know, its pools stay
// without blocks, and launches on them are not checked.
void follow_pytorch_allocator(const loaded_file& library);

}  // namespace preflight::detail::run
