// The kernels in a set of objects, and the lookup from a descriptor's function to its kernel.
#pragma once

#include "common/descriptor_text.hpp"
#include "verify/kernels/kernel_build.hpp"

namespace preflight::detail::verify {

// A descriptor, and the object whose record it was read from.
struct kernel_descriptor {
  description described;
  object_file* from = nullptr;
};

// One kernel of one object, with a build for each architecture.
struct built_kernel {
  object_file* object = nullptr;
  std::string symbol;
  std::string name;  // as written
  std::vector<kernel_build> builds;
  std::vector<kernel_descriptor> descriptors;

  // Null if the source does not show it.
  const kernel_site* site() const { return object->sites().kernel_named(name); }
  std::string location() const { return site() ? site()->location() : object->source(); }

  // False for a kernel from a library's header, which the user cannot change.
  bool is_user_code() const;
};

// The first of the builds for which `measure` is greatest.
template <class Measure>
const kernel_build& worst_build(const built_kernel& kernel, Measure measure) {
  const kernel_build* worst = &kernel.builds.front();
  for (const kernel_build& build : kernel.builds) {
    if (measure(build) > measure(*worst)) worst = &build;
  }
  return *worst;
}

inline const kernel_build& with_fewest_threads(const built_kernel& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return -build.facts.max_threads; });
}

inline const kernel_build& with_most_static(const built_kernel& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return build.static_bytes; });
}

inline const kernel_build& with_most_local(const built_kernel& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return build.facts.local_bytes; });
}

inline const kernel_build& with_extern_shared(const built_kernel& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return !build.extern_array.empty(); });
}

inline bool synchronises_grid(const built_kernel& kernel) {
  return std::any_of(kernel.builds.begin(), kernel.builds.end(),
                     [](const kernel_build& build) { return build.effects.synchronises_grid(); });
}

extern_declaration declaration_of_extern(const kernel_build& build);

// The element type of the kernel's extern array, or `fallback` if the source does not spell it out.
std::string extern_element(const built_kernel& kernel, const char* fallback);

// The traits that are true of the kernel on every architecture built, for a descriptor to paste.
kernel_outline outline_of(const built_kernel& kernel);

// What a descriptor's function turned out to be. With neither a kernel nor a reason, it is a host function.
struct kernel_lookup {
  built_kernel* kernel = nullptr;
  object_file* object = nullptr;  // the object that defines the function, if one does
  std::string why_not;            // why it is unknown whether the function is a kernel
};

class kernel_index {
 public:
  explicit kernel_index(object_files& objects) : objects_(objects) {}

  object_files& objects() { return objects_; }

  // The object's kernels, by without_linkage_marks(symbol). They are read on the first call.
  std::map<std::string, built_kernel>& kernels_of(object_file& object);

  // Finds the kernel of a descriptor in `from`, looking in the other objects if it is only declared there.
  kernel_lookup find(object_file& from, const host_descriptor& descriptor);

 private:
  // For host stubs whose symbols differ from their kernels'.
  struct stub_matches {
    std::map<std::string, std::string> kernel_of;  // from a host function's symbol to its kernel's
    std::set<std::string> unmatched;               // the kernels for which no host stub was found
    std::set<std::string> unmatched_names;
  };

  const std::vector<object_file*>& exporters_of(std::string_view function);
  kernel_lookup find_in(object_file& object, const std::string& function);
  const stub_matches& stub_matches_of(object_file& object);

  object_files& objects_;
  std::map<int, std::shared_ptr<linked_code>> by_architecture_;
  std::map<std::string_view, std::vector<object_file*>> exporters_;
  std::map<const object_file*, std::map<std::string, built_kernel>> kernels_;
  std::map<const object_file*, stub_matches> stub_matches_;
};

}  // namespace preflight::detail::verify
