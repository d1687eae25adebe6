// Opens CUPTI, and subscribes to it. A process has one libcupti of each name, and an older one than its
// framework was built with breaks that framework. So this library does not link it.
#pragma once

#include <cupti.h>

#include <string>

namespace preflight::detail::run {

class cupti_subscription {
 public:
  // Returns why it cannot; empty if it has subscribed.
  std::string start(CUpti_CallbackFunc callback);

  // Null if there is no such function.
  const char* function_name(CUpti_CallbackDomain domain, CUpti_CallbackId id) const;

  // Returns why it cannot; empty if it has.
  std::string enable(CUpti_CallbackDomain domain, CUpti_CallbackId id) const;

  // Whether a profiler of the program's may subscribe too.
  bool is_shared() const { return is_shared_; }

 private:
  template <class Function>
  Function* find(const char* name) const;
  CUptiResult subscribe(CUpti_CallbackFunc callback);
  std::string failure_text(CUptiResult result) const;

  void* library_ = nullptr;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  bool is_shared_ = false;
};

inline cupti_subscription the_subscription;

}  // namespace preflight::detail::run
