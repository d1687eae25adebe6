// A shared library with a function that acts as a kernel's host stub.
extern "C" void stub(int* /*out*/) {}
