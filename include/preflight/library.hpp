// pf::library: kernels from a cubin, a fatbin or PTX.
#pragma once

#include <preflight/library/loaded.hpp>
#include <preflight/preflight.cuh>

#include <string>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct library_access;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

// Copies share one loaded image. References and plans keep it loaded.
class library {
 public:
  // Empty: get throws.
  library() = default;

  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_LOCAL static library from_file(const std::string& path) {
    std::string bytes;
    detail::throw_if_failed<HasExceptions>(detail::read_file(path, bytes));
    library loaded;
    detail::throw_if_failed<HasExceptions>(detail::load_library(bytes, path, loaded.loaded_));
    return loaded;
  }

  // The bytes are copied. PTX needs no final NUL.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_LOCAL static library from_image(const void* bytes, std::size_t size) {
    library loaded;
    detail::throw_if_failed<HasExceptions>(
        bytes || size == 0
            ? detail::load_library({static_cast<const char*>(bytes), size}, "the image", loaded.loaded_)
            : status(errc::image, "the image is missing: its pointer is null."));
    return loaded;
  }

  // `name` is plain, qualified or mangled.
  template <class Signature, class... Traits, bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  kernel_ref<Signature, Traits...> get(const std::string& name) const {
    using parameters = typename detail::signature_of<std::remove_pointer_t<Signature>>::parameters;
    constexpr bool declares_extern_shared =
        detail::configurable_for<Signature, Traits...>::described_type::value.array_count > 0;
    kernel_ref<Signature, Traits...> found;
    detail::throw_if_failed<HasExceptions>(
        find(name, detail::stated_signature(parameters{}), declares_extern_shared, found.state_));
    found.library_ = detail::counted_ref<detail::counted>::share(loaded_.get());
    return found;
  }

 private:
  friend struct detail::library_access;

  status find(const std::string& name, const detail::signature& stated, bool declares_extern_shared,
              detail::kernel_state*& state) const {
    if (!loaded_.get())
      return {errc::image, "this library is empty. Assign it one from from_file, from_image or pf::compile."};
    std::vector<const detail::image_kernel*> kernels;
    for (const detail::image_kernel& kernel : loaded_.get()->kernels) kernels.push_back(&kernel);
    const detail::image_kernel* found = nullptr;
    status outcome =
        detail::find_kernel(kernels, loaded_.get()->origin, name, stated, declares_extern_shared, found);
    if (outcome.ok()) state = &static_cast<const detail::loaded_kernel*>(found)->state;
    return outcome;
  }

  detail::counted_ref<detail::loaded_library> loaded_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
