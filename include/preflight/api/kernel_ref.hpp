// pf::kernel_ref: the descriptor of a kernel that is chosen at run time.
#pragma once

#include <preflight/api/configurable.hpp>
#include <preflight/support/demangle.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

class library;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL inline CUresult find_by_key(const kernel_state& self, binding& found) noexcept {
  return find_by_stub(self.key, found);
}

PREFLIGHT_LOCAL inline void add_name_by_key(const kernel_state& self, text& out) noexcept {
  const last_error_guard guard;
  const char* symbol = nullptr;
  if (cudaFuncGetName(&symbol, self.key) == cudaSuccess) return add_kernel_name(out, symbol);
  out.add("the function %p", self.key);
}

// One state for each function, however many references are made to it. Null for a null pointer.
PREFLIGHT_LOCAL inline kernel_state* state_of_stub(const void* stub) noexcept {
  if (!stub) return nullptr;
  constexpr unsigned bucket_count = 251;
  static kernel_state* buckets[bucket_count] = {};
  kernel_state*& bucket = buckets[reinterpret_cast<std::size_t>(stub) % bucket_count];
  for (kernel_state* state = first_of(bucket); state; state = state->next) {
    if (state->key == stub) return state;
  }
  auto* const added = static_cast<kernel_state*>(std::malloc(sizeof(kernel_state)));
  if (!added) return nullptr;
  *added = {find_by_key, add_name_by_key, stub};
  push_front(bucket, added);
  return added;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

template <class Signature, class... Traits>
class kernel_ref : public detail::kernel_handle<kernel_ref<Signature, Traits...>,
                                                detail::configurable_for<Signature, Traits...>> {
 public:
  // Empty: configure refuses it.
  kernel_ref() = default;

  PREFLIGHT_LOCAL kernel_ref(
      typename detail::signature_of<std::remove_pointer_t<Signature>>::pointer function) noexcept
      : state_(detail::state_of_stub(reinterpret_cast<const void*>(function))) {}

  // No move: it would leave a reference to a library that it no longer keeps loaded.
  kernel_ref(const kernel_ref&) = default;
  kernel_ref& operator=(const kernel_ref&) = default;

  explicit operator bool() const noexcept { return state_ != nullptr; }

 private:
  template <class, class>
  friend class detail::kernel_handle;
  friend class preflight::library;

  detail::kernel_state* state() const noexcept { return state_; }
  const detail::counted_ref<detail::counted>* library() const noexcept { return &library_; }

  detail::kernel_state* state_ = nullptr;
  detail::counted_ref<detail::counted> library_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
