// Matrix-vector products at the memory limit: pf::matvec for dense matrices, pf::block_stencil for a few
// blocks repeated over a field.
#pragma once

#include <preflight/support/compiler.hpp>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error \
    "preflight: <preflight/matvec.cuh> needs sm_70 or later. Compile with -arch=sm_70 or above, or -arch=native."
#endif

#if !defined(__cpp_exceptions)
#error "preflight: <preflight/matvec.cuh> reports errors by throwing. Compile this file with exceptions."
#endif

#include <preflight/matvec/dense/matvec.cuh>
#include <preflight/matvec/stencil/block_stencil.cuh>
