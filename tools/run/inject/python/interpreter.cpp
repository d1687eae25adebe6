// The functions that the package in tools/python calls, and the calls back into it.
#include "run/inject/python/interpreter.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <future>

#include "run/inject/journals.hpp"
#include "run/inject/launch_tracker.hpp"
#include "run/inject/pools.hpp"
#include "run/inject/subscription.hpp"

namespace preflight::detail::run {
namespace {

// Writes the file of a thread's innermost frame that is the user's, and returns its line, or 0.
using line_finder = int(pthread_t thread, char* file, std::size_t capacity);

std::atomic<line_finder*> find_line{nullptr};
std::atomic<const std::string*> framework_without_hooks{nullptr};

template <class Function>
Function* python_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

int site_of(line_finder* find, pthread_t thread) {
  char file[PATH_MAX] = {};
  const int line = find(thread, file, sizeof(file) - 1);
  return line > 0 ? python_site(file, line) : 0;
}

}  // namespace

int python_site(const std::string& file, int line) {
  if (file.empty()) return 0;
  auto& sites = the_recorder().records().sites;
  const site_row* const row = the_recorder().row_for(sites, joined(file, ":", line), [&] {
    site_row made;
    made.python_file = the_recorder().intern(file);
    made.python_line = line;
    return made;
  });
  return row ? static_cast<int>(row - sites.rows) : 0;
}

int python_site_here() {
  line_finder* const find = find_line;
  static auto* const thread_state = python_function<void*()>("PyGILState_GetThisThreadState");
  static auto* const holds_lock = python_function<int()>("PyGILState_Check");
  if (!find || !thread_state || !holds_lock || !thread_state()) return 0;
  const pthread_t self = pthread_self();
  if (holds_lock() != 0) return site_of(find, self);
  // The thread that holds the interpreter's lock may be waiting for a lock that this one holds. So another
  // thread asks, and this one gives up in time.
  std::packaged_task<int()> ask([find, self] { return site_of(find, self); });
  std::future<int> site = ask.get_future();
  std::thread(std::move(ask)).detach();
  try {
    return site.wait_for(std::chrono::seconds(2)) == std::future_status::ready ? site.get() : 0;
  } catch (const std::future_error&) {
    return 0;  // an interpreter that is shutting down has ended that thread
  }
}

void start_package_soon() {
  auto* const is_running = python_function<int()>("Py_IsInitialized");
  auto* const run_later = python_function<int(int (*)(void*), void*)>("Py_AddPendingCall");
  if (!is_running || !run_later || is_running() == 0) return;
  run_later(
      [](void* /*unused*/) {
        // The expression binds no name in __main__.
        constexpr const char* script = R"((lambda os, sys: sys.version_info >= (3, 9) and
  'CUDA_INJECTION64_PATH' in os.environ and
  (lambda path: exec(__import__('pathlib').Path(path).read_text(), {'__file__': path, '__name__': 'late_start'}))(
    os.path.join(os.path.dirname(os.environ['CUDA_INJECTION64_PATH']), 'startup', 'sitecustomize.py')))(
  __import__('os'), __import__('sys')))";
        if (auto* const run = python_function<int(const char*, void*)>("PyRun_SimpleStringFlags"))
          run(script, nullptr);
        return 0;
      },
      nullptr);
}

std::string unknown_framework() {
  const std::string* const name = framework_without_hooks;
  return name ? *name : "";
}

// Any of these may be called before CUDA starts. library.py has their types.
#pragma GCC visibility push(default)
extern "C" {

void preflight_run_set_line_finder(line_finder* find) { find_line = find; }

// Describes the launches that this thread makes from now on. An empty call ends that.
void preflight_run_set_call(const char* call, std::size_t call_bytes, const char* kernel,
                            std::size_t kernel_bytes) {
  set_python_call({call, call_bytes}, {kernel, kernel_bytes});
}

void preflight_run_add_block(unsigned long long begin, unsigned long long bytes) {
  if (find_in_pools(begin).pool.end == 0) {
    if (!the_recorder().is_open() || the_driver().loaded != CUDA_SUCCESS) return;
    const allocated_range pool = allocation_around(the_driver(), begin);
    if (pool.end == 0) return;
    add_pool(pool);
  }
  add_block({begin, begin + bytes});
}

void preflight_run_remove_block(unsigned long long begin) { remove_block(begin); }

void preflight_run_set_unknown_framework(const char* name) {
  if (!framework_without_hooks) framework_without_hooks = new std::string(name);
}

bool preflight_run_shares_cupti() { return the_subscription.is_shared(); }

void preflight_run_print(const char* note) {
  if (the_recorder().is_open()) the_recorder().report({finding_kind::note, errc::ok, "", 0, note});
}

void preflight_run_set_test(counter test) {
  the_recorder().test = test;
  forget_check_results();
}

// Valid until this thread's next call.
const char* preflight_run_take_findings(counter test) {
  static thread_local std::string findings;
  look_for_fault_once_idle();
  findings = take_findings_of(test);
  return findings.c_str();
}
}
#pragma GCC visibility pop

}  // namespace preflight::detail::run
