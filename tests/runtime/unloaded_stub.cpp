// A shared library with a function that stands for a kernel's host stub.
extern "C" void stub(int* /*out*/) {}
