// What the library asks of the Python interpreter in its process, if there is one. It links no Python.
#pragma once

#include <string>

namespace preflight::detail::run {

// The site_row of a line of Python; 0 if `file` is empty, or there is no room.
int python_site(const std::string& file, int line);

// The same for the user's line that this thread is in. It may wait for the interpreter, so only findings ask.
int python_site_here();

// Has the main thread start the package, with all that python_site_here needs. The interpreter may not have
// seen PYTHONPATH, as under python -I, or may use no framework that has hooks.
void start_package_soon();

// A framework in this process whose hooks are not known, such as "triton 9.0"; else empty.
std::string unknown_framework();

}  // namespace preflight::detail::run
