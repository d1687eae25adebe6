// pf::library: kernels from a cubin, a fatbin or PTX.
#pragma once

#include <preflight/library/global.hpp>
#include <preflight/preflight.cuh>

#include <string>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct library_access;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// A cubin, a fatbin or PTX, loaded. Copies share one image, and references, plans, graphs and variables keep
/// it loaded.
class library {
 public:
  /// Empty: get throws.
  library() = default;

  /// Loads a file for the current device, or throws pf::error.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_LOCAL static library from_file(const std::string& path) {
    std::string bytes;
    detail::read_image_file(path, bytes).template throw_if_failed<HasExceptions>();
    library loaded;
    detail::load_library(bytes, path, loaded.loaded_).template throw_if_failed<HasExceptions>();
    return loaded;
  }

  /// Loads a copy of the bytes for the current device, or throws pf::error. PTX needs no final NUL.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_LOCAL static library from_image(const void* bytes, std::size_t size) {
    library loaded;
    const status outcome =
        bytes || size == 0
            ? detail::load_library({static_cast<const char*>(bytes), size}, "the image", loaded.loaded_)
            : status(errc::image, "the image is missing: its pointer is null.");
    outcome.throw_if_failed<HasExceptions>();
    return loaded;
  }

  /// The kernel with a plain, qualified or mangled name. Throws pf::error unless it has that signature.
  template <class Signature, class... Traits, bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  kernel_ref<Signature, Traits...> get(const std::string& name) const {
    using parameters = typename detail::signature_of<std::remove_pointer_t<Signature>>::parameters;
    constexpr bool declares_extern_shared =
        detail::configurable_for<Signature, Traits...>::described_type::value.array_count > 0;
    kernel_ref<Signature, Traits...> found;
    detail::get_kernel(loaded_.get(), name, detail::stated_signature(parameters{}), declares_extern_shared,
                       found.state_)
        .template throw_if_failed<HasExceptions>();
    found.library_ = detail::counted_ref<detail::counted>::share(loaded_.get());
    return found;
  }

  /// A __device__, __constant__ or __managed__ variable on the current device, by its plain, qualified or
  /// mangled name. It is a pf::buffer<T> that keeps the library loaded; held as `auto`, only while it lives.
  /// Throws pf::error unless it is a whole number of T.
  template <class T, bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  detail::owning_buffer<T> global(const std::string& name) const {
    detail::memory_range range{};
    detail::get_global(loaded_.get(), name, detail::element_of<T>(), range)
        .template throw_if_failed<HasExceptions>();
    detail::owning_buffer<T> found;
    detail::buffer_access::set<T>(found, range, 0);
    found.library = detail::counted_ref<detail::counted>::share(loaded_.get());
    return found;
  }

 private:
  friend struct detail::library_access;

  detail::counted_ref<detail::loaded_library> loaded_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
