#include "run/inject/images.hpp"

#include <preflight/binary/elf.hpp>
#include <preflight/binary/fatbin.hpp>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "run/inject/loaded_files.hpp"

namespace preflight::detail::run {

struct loaded_image {
  // Code in a file's constant data is left where it is, and used only while that file is still loaded.
  struct part {
    std::string copy;
    const char* in_file = nullptr;
    const char* file = nullptr;  // the loader's own string
  };

  std::vector<part> parts;
  std::vector<const void*> handles;  // all that were seen to lead here
};

namespace {

constexpr std::size_t max_copied_bytes = std::size_t{256} << 20;

bool begins(const void* image, std::string_view magic) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
  return std::strncmp(static_cast<const char*>(image), magic.data(), magic.size()) == 0;
}

template <class Header>
Header header_at(const void* start) {
  Header header;
  std::memcpy(&header, start, sizeof(header));
  return header;
}

std::size_t size_of(const char* image) {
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

void add_part(loaded_image& to, const char* image) {
  if (const loaded_file file = file_containing(image); file.path && !file.is_writable) {
    to.parts.push_back({{}, image, file.path});
  } else if (const std::size_t bytes = size_of(image); bytes <= max_copied_bytes) {
    to.parts.push_back({{image, bytes}});
  }
}

struct image_registry {
  std::mutex mutex;
  std::unordered_map<const void*, std::shared_ptr<loaded_image>> by_handle;
  std::unordered_map<std::string, const void*> by_symbol;
  std::unordered_map<const void*, CUcontext> contexts;
  std::unordered_map<CUlinkState, std::vector<loaded_image::part>> link_inputs;
  // The latest link's. A cubin is loaded straight after its link, if at all.
  std::string linked_cubin;
  std::vector<loaded_image::part> linked_from;

  void link(const void* handle, std::shared_ptr<loaded_image> image) {
    std::shared_ptr<loaded_image>& known = by_handle[handle];
    if (known != image) image->handles.push_back(handle);
    known = std::move(image);
  }
};

// Made when the library is loaded, which is before any callback.
image_registry& registry = *new image_registry;

}  // namespace

void add_image(const void* handle, const void* image) {
  // What nvcc puts around a fatbin. After a device link, `linked_from` lists the fatbins that have the PTX.
  struct wrapper {
    std::uint32_t magic;
    std::uint32_t version;
    const char* fatbin;
    const char* const* linked_from;
  };
  const auto loaded = std::make_shared<loaded_image>();
  const wrapper wrapped = begins(image, "\xB1\x43\x62\x46")
                              ? header_at<wrapper>(image)
                              : wrapper{0, 0, static_cast<const char*>(image), nullptr};
  add_part(*loaded, wrapped.fatbin);
  for (const char* const* part = wrapped.linked_from; wrapped.version == 2 && part && *part; ++part)
    add_part(*loaded, *part);
  const std::lock_guard<std::mutex> lock(registry.mutex);
  std::vector<loaded_image::part>& parts = loaded->parts;
  if (!parts.empty() && !parts[0].copy.empty() && starts_with(registry.linked_cubin, parts[0].copy))
    parts.insert(parts.end(), registry.linked_from.begin(), registry.linked_from.end());
  registry.link(handle, loaded);
}

void add_link_input(CUlinkState link, std::string_view ptx) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.link_inputs[link].push_back({std::string(ptx.substr(0, ptx.find('\0')))});
}

void complete_link(CUlinkState link, std::string_view cubin) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.linked_cubin = cubin;
  registry.linked_from = registry.link_inputs[link];
}

void forget_link(CUlinkState link) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.link_inputs.erase(link);
}

void add_image_file(const void* handle, const char* path) {
  const auto loaded = std::make_shared<loaded_image>();
  if (append_file(path, loaded->parts.emplace_back().copy, max_copied_bytes) != 0) loaded->parts.clear();
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.link(handle, loaded);
}

void add_alias(const void* handle, const void* owner, const char* name) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  const auto known = registry.by_handle.find(owner);
  if (known == registry.by_handle.end()) return static_cast<void>(registry.by_handle.erase(handle));
  registry.link(handle, known->second);
  if (name) registry.by_symbol[name] = handle;
}

std::vector<const void*> remove_image(const void* handle) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  const auto known = registry.by_handle.find(handle);
  if (known == registry.by_handle.end()) return {};
  const std::shared_ptr<loaded_image> image = known->second;
  std::vector<const void*> gone;
  for (const void* const each : image->handles) {
    const auto alias = registry.by_handle.find(each);
    if (alias == registry.by_handle.end() || alias->second != image) continue;
    registry.by_handle.erase(alias);
    registry.contexts.erase(each);
    gone.push_back(each);
  }
  return gone;
}

std::shared_ptr<loaded_image> image_of(const void* handle) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  const auto known = registry.by_handle.find(handle);
  return known == registry.by_handle.end() ? nullptr : known->second;
}

std::vector<std::string_view> parts_of(const loaded_image& image) {
  std::vector<std::string_view> all;
  for (const loaded_image::part& each : image.parts) {
    if (!each.in_file) all.emplace_back(each.copy);
    if (each.in_file && file_containing(each.in_file).path == each.file)
      all.emplace_back(each.in_file, size_of(each.in_file));
  }
  return all;
}

const void* handle_named(const char* symbol) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  const auto known = registry.by_symbol.find(symbol);
  return known != registry.by_symbol.end() && registry.by_handle.count(known->second) != 0 ? known->second
                                                                                           : nullptr;
}

void set_context(const void* handle, CUcontext context) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.contexts[handle] = context;
}

CUcontext context_of(const void* handle, CUcontext otherwise) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  const auto known = registry.contexts.find(handle);
  return known != registry.contexts.end() && known->second ? known->second : otherwise;
}

void forget_context(CUcontext context) {
  const std::lock_guard<std::mutex> lock(registry.mutex);
  for (auto each = registry.contexts.begin(); each != registry.contexts.end();)
    each = each->second == context ? registry.contexts.erase(each) : std::next(each);
}

}  // namespace preflight::detail::run
