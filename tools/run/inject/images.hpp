// The device code behind each handle. No call gives it back, so it is noted when it is loaded.
#pragma once

#include <preflight/binary/elf.hpp>
#include <preflight/binary/fatbin.hpp>

#include <cuda.h>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "run/inject/loaded_files.hpp"

namespace preflight::detail::run {

class loaded_image {
 public:
  // The driver has accepted it, so its headers are sound.
  static std::shared_ptr<loaded_image> of_memory(const void* given) {
    // What nvcc puts around a fatbin. After a device link, `linked_from` lists the fatbins that have the PTX.
    struct wrapper {
      std::uint32_t magic;
      std::uint32_t version;
      const char* fatbin;
      const char* const* linked_from;
    };
    auto image = std::make_shared<loaded_image>();
    if (!begins(given, "\xB1\x43\x62\x46")) {
      image->add(static_cast<const char*>(given));
      return image;
    }
    const auto wrapped = header_at<wrapper>(given);
    image->add(wrapped.fatbin);
    for (const char* const* part = wrapped.linked_from; wrapped.version == 2 && part && *part; ++part)
      image->add(*part);
    return image;
  }

  static std::shared_ptr<loaded_image> of_file(const char* path) {
    auto image = std::make_shared<loaded_image>();
    if (append_file(path, image->parts_.emplace_back().copy, most_copied) != 0) image->parts_.clear();
    return image;
  }

  std::vector<std::string_view> parts() const {
    std::vector<std::string_view> all;
    for (const part& each : parts_) {
      if (!each.in_file) all.emplace_back(each.copy);
      if (each.in_file && file_around(each.in_file).path == each.file)
        all.emplace_back(each.in_file, size_of(each.in_file));
    }
    return all;
  }

  std::vector<const void*> handles;  // all that were seen to lead here

 private:
  static constexpr std::size_t most_copied = std::size_t{256} << 20;

  // Code in a file's constant data is left where it is, and used only while that file is still loaded.
  struct part {
    std::string copy;
    const char* in_file = nullptr;
    const char* file = nullptr;  // the loader's own string
  };

  static bool begins(const void* image, std::string_view magic) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
    return std::strncmp(static_cast<const char*>(image), magic.data(), magic.size()) == 0;
  }

  template <class Header>
  static Header header_at(const void* start) {
    Header header;
    std::memcpy(&header, start, sizeof(header));
    return header;
  }

  static std::size_t size_of(const char* image) {
    if (begins(image, fatbin_magic))
      return header_at<std::uint16_t>(image + 6) + header_at<std::uint64_t>(image + 8);
    if (!begins(image, elf::magic)) return std::strlen(image);
    const auto file = header_at<elf::file_header>(image);
    std::size_t end = std::max(file.sections_at + file.section_count * sizeof(elf::section_header),
                               file.segments_at + file.segment_count * sizeof(elf::segment_header));
    for (std::size_t i = 0; i < file.section_count; ++i) {
      const auto section =
          header_at<elf::section_header>(image + file.sections_at + i * sizeof(elf::section_header));
      if (section.type != elf::no_bytes && section.type < elf::first_processor_type)
        end = std::max<std::size_t>(end, section.offset + section.size);
    }
    return end;
  }

  void add(const char* image) {
    if (const file_place file = file_around(image); file.path && !file.is_writable) {
      parts_.push_back({{}, image, file.path});
    } else if (const std::size_t bytes = size_of(image); bytes <= most_copied) {
      parts_.push_back({{image, bytes}});
    }
  }

  std::vector<part> parts_;
};

class image_registry {
 public:
  void add(const void* handle, std::shared_ptr<loaded_image> image) {
    const std::lock_guard<std::mutex> lock(mutex_);
    link(handle, std::move(image));
  }

  // `name` is null unless the handle is a kernel's that was asked for by name.
  void add_alias(const void* handle, const void* owner, const char* name = nullptr) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto known = by_handle_.find(owner);
    if (known == by_handle_.end()) return static_cast<void>(by_handle_.erase(handle));
    link(handle, known->second);
    if (name) by_symbol_[name] = handle;
  }

  // For a module or a function, which unlike a library or a kernel belong to one context.
  void set_context(const void* handle, CUcontext context) {
    const std::lock_guard<std::mutex> lock(mutex_);
    contexts_[handle] = context;
  }

  CUcontext context_of(const void* handle, CUcontext otherwise) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto known = contexts_.find(handle);
    return known != contexts_.end() && known->second ? known->second : otherwise;
  }

  void forget_context(CUcontext context) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (auto each = contexts_.begin(); each != contexts_.end();)
      each = each->second == context ? contexts_.erase(each) : std::next(each);
  }

  // Gives the handles that went with it.
  std::vector<const void*> remove(const void* handle) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto known = by_handle_.find(handle);
    if (known == by_handle_.end()) return {};
    const std::shared_ptr<loaded_image> image = known->second;
    std::vector<const void*> gone;
    for (const void* const each : image->handles) {
      const auto alias = by_handle_.find(each);
      if (alias == by_handle_.end() || alias->second != image) continue;
      by_handle_.erase(alias);
      contexts_.erase(each);
      gone.push_back(each);
    }
    return gone;
  }

  // Null if it is not known.
  std::shared_ptr<loaded_image> behind(const void* handle) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto known = by_handle_.find(handle);
    return known == by_handle_.end() ? nullptr : known->second;
  }

  // The latest kernel of that name that is still loaded, or null.
  const void* handle_named(const char* symbol) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto known = by_symbol_.find(symbol);
    return known != by_symbol_.end() && by_handle_.count(known->second) != 0 ? known->second : nullptr;
  }

 private:
  void link(const void* handle, std::shared_ptr<loaded_image> image) {
    std::shared_ptr<loaded_image>& known = by_handle_[handle];
    if (known != image) image->handles.push_back(handle);
    known = std::move(image);
  }

  std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<loaded_image>> by_handle_;
  std::map<std::string, const void*, std::less<>> by_symbol_;
  std::unordered_map<const void*, CUcontext> contexts_;
};

inline image_registry& the_images() {
  static auto* const only = new image_registry;
  return *only;
}

}  // namespace preflight::detail::run
