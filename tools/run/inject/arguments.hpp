// A launch's arguments in the form that preflight's checks take.
#pragma once

#include "run/inject/kernels.hpp"
#include "run/inject/launch_call.hpp"

namespace preflight::detail::run {

// Used again for each launch of a thread, so that it allocates nothing.
class launch_arguments {
 public:
  void take(const watched_kernel& kernel, const launch_call& call) {
    const parameter_list& list = kernel.list;
    described_ = &kernel.described;
    addresses_ = call.arguments;
    missing_.clear();
    if (!addresses_ && !list.parameters.empty()) unpack(list, call.extra);
    for (std::size_t i = 0; missing_.empty() && i < list.parameters.size(); ++i) {
      if (!addresses_[i]) missing_ = joined("the address of argument ", i + 1, " is null");
    }
    if (!missing_.empty()) {
      static const description none;
      described_ = &none;
    } else if (!list.guessed.empty()) {
      parameters_ = list.parameters;
      for (const int i : list.guessed) {
        const parameter guess = guess_from(addresses_[i], parameters_[i].bytes);
        if (guess.kind != value_kind::real || !kernel.code.followed) parameters_[i] = guess;
      }
      guessed_.parameters = parameters_.data();
      guessed_.parameter_count = kernel.described.parameter_count;
      described_ = &guessed_;
    }
  }

  const description& described() const { return *described_; }
  void* const* addresses() const { return addresses_; }

  // Why they cannot be read; empty if they can.
  const std::string& missing() const { return missing_; }

  // The checks read a length behind each pointer.
  void* const* with_lengths() {
    const auto count = static_cast<std::size_t>(described_->parameter_count);
    ranges_.resize(count);
    ranged_.assign(addresses_, addresses_ + count);
    for (std::size_t i = 0; i < count; ++i) {
      const parameter& p = described_->parameters[i];
      if (p.bytes != sizeof(void*)) continue;
      ranges_[i] = {nullptr, unknown_length};
      std::memcpy(static_cast<void*>(&ranges_[i].start), addresses_[i], sizeof(void*));
      ranged_[i] = &ranges_[i];
    }
    return ranged_.data();
  }

 private:
  void unpack(const parameter_list& list, void** extra) {
    char* buffer = nullptr;
    std::size_t bytes = 0;
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {  // NOLINT(performance-no-int-to-ptr)
      const auto key = reinterpret_cast<std::uintptr_t>(extra[0]);
      if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<char*>(extra[1]);
      if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT && extra[1])
        bytes = *static_cast<const std::size_t*>(extra[1]);
    }
    const std::size_t needed = list.offsets.back() + list.parameters.back().bytes;
    if (!buffer || bytes < needed) {
      missing_ = joined("the kernel takes ", count_of(list.parameters.size(), "argument"), " in ", needed,
                        " B, and the launch gives ", buffer ? joined(bytes, " B") : "none");
      return;
    }
    unpacked_.clear();
    for (const std::size_t offset : list.offsets) unpacked_.push_back(buffer + offset);
    addresses_ = unpacked_.data();
  }

  const description* described_ = nullptr;
  void** addresses_ = nullptr;
  std::string missing_;
  description guessed_;
  std::vector<parameter> parameters_;
  std::vector<void*> unpacked_;
  std::vector<memory_range> ranges_;
  std::vector<void*> ranged_;
};

// One launch of a kernel that --only has picked. Its context is current.
struct seen_launch {
  watched_kernel& kernel;
  const launch_call& call;
  launch_arguments& arguments;
  int site;
  bool is_for_graph;

  watched_launch as_watched(const launch_shape& shape, void* const* addresses) const {
    call_site place{site_placeholder, site};
    return {the_driver(), kernel.state, kernel.bound, arguments.described(), shape,
            call.stream,  place,        addresses,    is_for_graph};
  }
  watched_launch as_given() const { return as_watched(call.shape, arguments.addresses()); }

  finding_row* report(finding_kind kind, errc code, const std::string& sentence) const {
    launch_snapshot snapshot;
    take_snapshot(snapshot, as_given());
    text line;
    add_snapshot(line, snapshot, kernel.bound.device.ordinal, 0);
    // The launcher puts the kernel's whole name and the site in front.
    const std::string_view words = line.c_str();
    const std::string launch(words.substr(words.find(": ", words.find(site_placeholder)) + 2));
    return the_recorder().report(kind, code, kernel.symbol, site, sentence,
                                 launch.substr(0, launch.size() - 1));
  }
};

}  // namespace preflight::detail::run
