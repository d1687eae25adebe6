// preflight: typed, checked CUDA kernel launches. Also usable from a host-only .cpp file.
#pragma once

#include <preflight/api/kernel.hpp>
#include <preflight/api/kernel_ref.hpp>
#include <preflight/api/synchronize.hpp>
