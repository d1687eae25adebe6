// Where the device linker would take a function from, for one architecture.
#pragma once

#include "verify/judge/unit.hpp"

namespace preflight::detail::verify {

struct placed_image {
  unit* home = nullptr;
  const device_image* image = nullptr;
};

class device_linker {
 public:
  device_linker(unit_list& units, int sm) : units_(units), sm_(sm) {}

  // With no image if there is no such function.
  placed_image defining(const std::string& name, const placed_image& caller) {
    if (caller.image->ptx->functions.count(name) != 0) return caller;
    if (!caller.home->host.is_relocatable_device_code) return {};
    for (; units_listed_ < units_.size() && exported_.count(name) == 0; ++units_listed_)
      list(units_[units_listed_]);
    const auto found = exported_.find(name);
    return found == exported_.end() ? placed_image{} : found->second;
  }

 private:
  // The first object wins, and in it the latest architecture that can run.
  void list(unit& object) {
    if (!object.host.is_relocatable_device_code) return;
    const std::vector<device_image>& images = object.images();
    for (auto image = images.rbegin(); image != images.rend(); ++image) {
      for (const auto& [name, function] : image->ptx->functions) {
        if (image->sm <= sm_ && !function.is_local) exported_.emplace(name, placed_image{&object, &*image});
      }
    }
  }

  unit_list& units_;
  int sm_;
  std::size_t units_listed_ = 0;
  std::map<std::string_view, placed_image> exported_;
};

}  // namespace preflight::detail::verify
