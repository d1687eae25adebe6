// The library's version, and the namespace that keeps one release's symbols apart from another's.
#pragma once

/// preflight's major version.
#define PREFLIGHT_VERSION_MAJOR 0
/// preflight's minor version.
#define PREFLIGHT_VERSION_MINOR 3
/// preflight's patch version.
#define PREFLIGHT_VERSION_PATCH 0

// The linker keeps one copy of each inline function, whichever release it came from. So all code is in an
// inline namespace named after the version, such as v0_3_0. Only shared_span and the descriptor's record are
// outside it, because their names are stored in users' images and objects.
#define PREFLIGHT_JOIN_VERSION(major, minor, patch) v##major##_##minor##_##patch
#define PREFLIGHT_EXPAND_VERSION(major, minor, patch) PREFLIGHT_JOIN_VERSION(major, minor, patch)
#define PREFLIGHT_RELEASE \
  PREFLIGHT_EXPAND_VERSION(PREFLIGHT_VERSION_MAJOR, PREFLIGHT_VERSION_MINOR, PREFLIGHT_VERSION_PATCH)
