// The type-erased arguments of a launch or a graph node.
#pragma once

#include <preflight/check/argument_checks.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <initializer_list>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct argument_values {
  void** addresses;              // one for each parameter, spans last
  const lossy_conversion* lost;  // the first argument that did not fit, if any
};

// The dependencies of a new node: `{}`, `{a, b}`, or a container such as std::vector.
class node_list {
 public:
  node_list() = default;
  // A braced list lives until the end of the enclosing call, and so does this view.
  node_list(const std::initializer_list<cudaGraphNode_t>& nodes) noexcept
      : node_list(nodes.begin(), nodes.size()) {}
  template <class Container, class = decltype(std::declval<const Container&>().data())>
  node_list(const Container& nodes) noexcept : data(nodes.data()), size(nodes.size()) {}

  const cudaGraphNode_t* data = nullptr;
  std::size_t size = 0;

 private:
  node_list(const cudaGraphNode_t* first, std::size_t count) noexcept : data(first), size(count) {}
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
