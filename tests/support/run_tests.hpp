#pragma once

// Runs doctest, and gives the exit status. A run in which no test case ran fails.
int run_tests(int argc, char** argv);
