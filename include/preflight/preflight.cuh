// preflight: typed, checked CUDA kernel launches. Also usable from a host-only .cpp file.
#pragma once

// Included first, so that an unsupported compiler gets a clear error before any other.
#include <preflight/support/compiler.hpp>

#include <preflight/api/kernel.hpp>
#include <preflight/api/kernel_ref.hpp>
#include <preflight/api/synchronize.hpp>
