// preflight: typed, checked CUDA kernel launches. Also usable from a host-only .cpp file.
#pragma once

// First, so that an unsupported compiler is told so before anything else goes wrong.
#include <preflight/support/compiler.hpp>

#include <preflight/api/kernel.hpp>
#include <preflight/api/kernel_ref.hpp>
#include <preflight/api/synchronize.hpp>
