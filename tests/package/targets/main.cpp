#include <preflight/preflight.cuh>

// calls.cpp, as each kind of library names it.
bool in_static();
bool in_shared();
bool in_object();

int main() {
  bool passes = preflight::detail::dry_run_launch != nullptr;  // as checked mode asks
#if defined(WITH_ALL) || defined(WITH_ARCHIVE_ALONE)
  passes = passes && in_static();
#endif
#if defined(WITH_ALL)
  passes = passes && in_shared() && in_object();
#endif
  return passes ? 0 : 1;
}
