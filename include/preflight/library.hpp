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

/// A loaded cubin, fatbin or PTX image. Copies share the image, and references, plans, graphs and variables
/// also keep it loaded. Releasing the last of them unloads it, which may wait for the GPU. Besides pf::error,
/// the functions below can throw std::bad_alloc.
///
///   const auto scale = pf::library::from_file("kernels.cubin").get<void(float*, int)>("scale");
class library {
 public:
  /// Makes an empty library, on which get and global throw. Never throws or waits.
  library() = default;

  /// Loads a file for the current device. Throws pf::error if it is unreadable, invalid or for another GPU
  /// (errc::image), or if CUDA fails. Waits for the load, which may compile PTX or wait for the GPU.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  PREFLIGHT_LOCAL static library from_file(const std::string& path) {
    std::string bytes;
    detail::read_image_file(path, bytes).template throw_if_failed<HasExceptions>();
    library loaded;
    detail::load_library(bytes, path, loaded.loaded_).template throw_if_failed<HasExceptions>();
    return loaded;
  }

  /// Loads a copy of the bytes, and throws and waits as from_file does. PTX needs no final NUL.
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

  /// Finds a kernel by its plain, qualified or mangled name. Throws pf::error if it is missing, ambiguous or
  /// unlinked (errc::image), has other parameters (errc::signature), or needs the extern_shared trait
  /// (errc::descriptor). Never waits.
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

  /// Finds a __device__, __constant__ or __managed__ variable on the current device, by its plain, qualified
  /// or mangled name. Held as `auto`, the result keeps the library loaded while it lives; converted to a
  /// pf::buffer<T>, forever. Throws pf::error if the variable is missing (errc::image), its size is not a
  /// multiple of T's (errc::signature), or CUDA fails. On another device, it may wait for the image to load.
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
