// Matches host stubs to kernels whose symbols differ from theirs. The host and device compilers mangle
// lambdas, names with internal linkage and expressions in parameter types differently.
#pragma once

#include <map>
#include <set>
#include <string>

namespace preflight::detail::verify {

// Takes each pair that it finds out of both sets. A match must be the only one from either side.
std::map<std::string, std::string> match_stubs(std::set<std::string>& functions,
                                               std::set<std::string>& kernels, std::string_view stub_source);

}  // namespace preflight::detail::verify
