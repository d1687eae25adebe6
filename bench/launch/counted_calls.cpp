// Interposes on libc's allocation and lock functions, to count calls from the driver too.
#include <launch/counted_calls.hpp>

#include <dlfcn.h>

#include <cstddef>

namespace {

thread_local counted_calls counts;

int lock_with(void* function, void* lock) {
  ++counts.locks;
  return reinterpret_cast<int (*)(void*)>(function)(lock);
}

}  // namespace

counted_calls calls_so_far() { return counts; }

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): glibc's names
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* memory, std::size_t bytes);

void* malloc(std::size_t bytes) { return ++counts.allocations, __libc_malloc(bytes); }
void* calloc(std::size_t count, std::size_t bytes) {
  return ++counts.allocations, __libc_calloc(count, bytes);
}
void* realloc(void* memory, std::size_t bytes) { return ++counts.allocations, __libc_realloc(memory, bytes); }

#define COUNT_LOCK(name)                                   \
  int name(void* lock) {                                   \
    static void* const original = dlsym(RTLD_NEXT, #name); \
    return lock_with(original, lock);                      \
  }
COUNT_LOCK(pthread_mutex_lock)
COUNT_LOCK(pthread_rwlock_rdlock)
COUNT_LOCK(pthread_rwlock_wrlock)
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
