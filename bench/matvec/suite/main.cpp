#include "matvec/suite/suite.hpp"

int main(int argc, char** argv) { return run_matvec_suite(argc, argv, nullptr, 0); }
