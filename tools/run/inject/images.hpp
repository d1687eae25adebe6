// The device code behind each of CUDA's handles. No call returns it, so it is recorded when it is loaded.
#pragma once

#include <cuda.h>

#include <memory>
#include <string_view>
#include <vector>

namespace preflight::detail::run {

struct loaded_image;

// `image` is as cuModuleLoadData takes it, and the driver has accepted it.
void add_image(const void* handle, const void* image);
void add_image_file(const void* handle, const char* path);

// A cubin that the driver links keeps no PTX. An image that is loaded from it gets the PTX that went into the
// link.
void add_link_input(CUlinkState link, std::string_view ptx);
void complete_link(CUlinkState link, std::string_view cubin);
void forget_link(CUlinkState link);

// `handle` leads to the image of `owner`. `name` is null unless it is a kernel that was asked for by name.
void add_alias(const void* handle, const void* owner, const char* name = nullptr);

// Returns all the handles that led to it.
std::vector<const void*> remove_image(const void* handle);

// Null if it is not known.
std::shared_ptr<loaded_image> image_of(const void* handle);

// Its fatbins, cubins or PTX, the likeliest to hold a kernel first.
std::vector<std::string_view> parts_of(const loaded_image& image);

// The latest kernel of that name that is still loaded, or null.
const void* handle_named(const char* symbol);

// A module or a function belongs to one context, unlike a library or a kernel.
void set_context(const void* handle, CUcontext context);
CUcontext context_of(const void* handle, CUcontext otherwise);
void forget_context(CUcontext context);

}  // namespace preflight::detail::run
