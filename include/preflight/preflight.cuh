// preflight: typed, checked CUDA kernel launches. Also usable from a host-only .cpp file.
#pragma once

#include <preflight/runtime/kernel.hpp>
#include <preflight/runtime/kernel_ref.hpp>
#include <preflight/runtime/synchronize.hpp>
