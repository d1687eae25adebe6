// Compiled for several architectures and never run. These two dense types take all the paths.
#include <preflight/matvec.cuh>

template class preflight::matvec<double>;
template class preflight::matvec<__nv_bfloat16>;
template class preflight::block_stencil<float>;
template class preflight::block_stencil<double>;
