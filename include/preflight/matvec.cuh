// Matrix-vector products at the memory limit: pf::matvec for dense matrices, pf::block_stencil for a few
// blocks repeated over a field.
#pragma once

#if !defined(__cpp_exceptions)
#error "preflight: <preflight/matvec.cuh> reports errors by throwing. Compile this file with exceptions."
#endif

#include <preflight/matvec/dense.cuh>
#include <preflight/matvec/stencil.cuh>
