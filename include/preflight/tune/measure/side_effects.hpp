// Finds memory that a call may change outside its copies: device variables, a callable's captures, and the
// targets of pointers stored in device memory.
#pragma once

#include <preflight/binary/symbol.hpp>
#include <preflight/dry_run/queries.hpp>
#include <preflight/tune/measure/copies.hpp>

#include <sys/uio.h>
#include <unistd.h>

#include <numeric>
#include <set>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// Everything found is added to `data.saved`.
class PREFLIGHT_LOCAL side_effect_finder {
 public:
  side_effect_finder(const gpu_session& gpu, buffer_copies& data, const erased_arguments& arguments)
      : gpu_(gpu), data_(data), arguments_(arguments) {}

  void scan_launch(CUfunction function, const launch_effects& effects) {
    if (effects.writes_surface)
      fail(errc::unsupported,
           "the kernel writes to a surface, which cannot be copied, and the timed calls would change it.");
    CUmodule module = nullptr;
    if (!effects.variables.empty()) require(gpu_.driver.module_of(&module, function));
    for (const std::string& symbol : effects.variables) {
      CUdeviceptr start = 0;
      std::size_t bytes = 0;
      // preflight's own variables are skipped: other threads' launches share them, and each resets them.
      if (contains(symbol, "9preflight") || starts_with(symbol, "$") ||
          gpu_.driver.find_variable(&start, &bytes, module, symbol.c_str()) != CUDA_SUCCESS || bytes == 0)
        continue;
      data_.saved.add({start, start + bytes}, "the variable " + demangled_signature(symbol));
      if (effects.may_write_elsewhere) scan({start, start + bytes}, 4);
    }
    for (const argument_pointer& each : data_.user.pointers) {
      const erased_argument& given = arguments_[each.argument];
      if (effects.may_write_elsewhere && given.may_lead_to_pointers && !each.is_in_buffer)
        scan(each.range, given.element.bytes > 8 ? std::gcd<std::size_t>(given.element.bytes, 4) : 8);
    }
  }

  // Scans the captured graph of a callable's first call, before it runs. `host_code` is an address in the
  // executable or library that probably holds its kernels.
  void scan_graph(CUgraph graph, const void* host_code) {
    std::size_t count = 0;
    require(gpu_.driver.list_nodes(graph, nullptr, &count));
    std::vector<CUgraphNode> nodes(count);
    if (count != 0) require(gpu_.driver.list_nodes(graph, nodes.data(), &count));
    for (const CUgraphNode node : nodes) {
      CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
      require(gpu_.driver.node_type(node, &type));
      if (CUDA_KERNEL_NODE_PARAMS_v2 kernel{}; type == CU_GRAPH_NODE_TYPE_KERNEL) {
        require(gpu_.driver.kernel_of_node(node, &kernel));
        scan_kernel_node(kernel, host_code);
      } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization)
        require(gpu_.driver.copy_of_node(node, &copy));
        add_captured(copy.dstMemoryType == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(copy.dstHost)
                                                              : copy.dstDevice,
                     true, 0);
      } else if (CUDA_MEMSET_NODE_PARAMS fill{}; type == CU_GRAPH_NODE_TYPE_MEMSET) {
        require(gpu_.driver.fill_of_node(node, &fill));
        add_captured(fill.dst, true, 0);
      } else if (CUgraph child = nullptr; type == CU_GRAPH_NODE_TYPE_GRAPH) {
        require(gpu_.driver.graph_of_node(node, &child));
        scan_graph(child, host_code);
      }
    }
  }

  // Scans a callable that cannot be captured: its bytes, and the start of each host object it points to.
  void scan_closure(const void* closure, std::size_t bytes) {
    scan_launch(nullptr, {});
    for_each_word(closure, bytes, [&](std::size_t byte, CUdeviceptr word) {
      if (add_captured(word, true, max_pointer_table_bytes) || byte % sizeof(word) != 0)
        return byte % sizeof(word) == 0;
      CUdeviceptr referred[4] = {};
      const iovec to{referred, sizeof(referred)};
      const iovec from{reinterpret_cast<void*>(word), sizeof(referred)};  // NOLINT(performance-no-int-to-ptr)
      process_vm_readv(getpid(), &to, 1, &from, 1, 0);  // returns an error where a load would fault
      for (const CUdeviceptr each : referred) add_captured(each, true, max_pointer_table_bytes);
      return true;
    });
  }

 private:
  // For a kernel that was not analysed, any allocation up to this size may be a batch's table of pointers.
  static constexpr std::size_t max_pointer_table_bytes = 1 << 20;

  void scan_kernel_node(const CUDA_KERNEL_NODE_PARAMS_v2& kernel, const void* host_code) {
    std::vector<unsigned> sizes;
    for (std::size_t offset = 0, bytes = 0;
         kernel.kernelParams && gpu_.driver.parameter_info &&
         gpu_.driver.parameter_info(kernel.func, sizes.size(), &offset, &bytes) == CUDA_SUCCESS;)
      sizes.push_back(static_cast<unsigned>(bytes));
    const launch_effects effects = effects_of(kernel, sizes, gpu_.device, host_code);
    scan_launch(kernel.func, effects);
    const std::size_t scanned = !effects.is_analysed          ? max_pointer_table_bytes
                                : effects.may_write_elsewhere ? ~std::size_t{0}
                                                              : 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      for_each_word(kernel.kernelParams[i], sizes[i], [&](std::size_t /*byte*/, CUdeviceptr word) {
        return add_captured(word, effects.uses[i].may_write, scanned);
      });
    }
  }

  // Returns whether `word` is a pointer. Allocations of up to `scanned` bytes are searched for more pointers.
  bool add_captured(CUdeviceptr word, bool may_be_written, std::size_t scanned) {
    const std::vector<address_range> parts = allocation_parts(word);
    for (const address_range& each : parts) {
      // Skips the copies, and anything that the callable has only just allocated and has yet to fill.
      if (allocation_id(the_driver(), each.begin) >= allocation_id(the_driver(), data_.first_copy()))
        continue;
      if (may_be_written) data_.saved.add(each, "memory that the callable has captured");
      if (each.end - each.begin <= scanned) scan(each, 8);
    }
    return !parts.empty();
  }

  // Saves all memory that is reachable from pointers in `first`, which is searched at every `step` bytes.
  void scan(const address_range& first, std::size_t step) {
    constexpr std::size_t chunk = 16 << 20;
    std::vector<char> bytes;
    for (std::vector<address_range> pending{first}; !pending.empty(); step = 8) {
      const address_range range = pending.back();
      pending.pop_back();
      if (!scanned_.emplace(range.begin, range.end).second) continue;
      for (CUdeviceptr start = range.begin; start < range.end; start += chunk) {
        bytes.resize(std::min<std::size_t>(chunk + sizeof(CUdeviceptr) - 1, range.end - start));
        require(gpu_.driver.download(bytes.data(), start, bytes.size(), gpu_.helpers.stream));
        gpu_.wait();
        for (std::size_t at = 0; at + sizeof(CUdeviceptr) <= bytes.size(); at += step) {
          CUdeviceptr word = 0;
          std::memcpy(&word, &bytes[at], sizeof(word));
          if (word >> 32 != 0 && word >> 57 == 0) follow_word(word, pending);
        }
      }
    }
  }

  void follow_word(CUdeviceptr word, std::vector<address_range>& pending) {
    if (word - latest_.begin < latest_.end - latest_.begin || !is_in_address_space(word)) return;
    for (const address_range& each : allocation_parts(word)) {
      if (each.begin <= word && word < each.end) latest_ = each;
      if (found_.insert(each.begin).second &&
          data_.saved.add(each, "memory behind a pointer that is itself in memory"))
        pending.push_back(each);
    }
  }

  // A cheap filter: asking CUDA about every word is too slow, and all its addresses are in /proc/self/maps.
  bool is_in_address_space(CUdeviceptr word) {
    if (map_.empty()) {
      std::string lines;
      append_file("/proc/self/maps", lines);
      for (std::string_view rest = lines; !rest.empty();) {
        const std::string line(take_line(rest));
        char* end = nullptr;
        const CUdeviceptr begin = std::strtoull(line.c_str(), &end, 16);
        map_.push_back({begin, std::strtoull(end + 1, nullptr, 16)});
      }
      if (map_.empty()) map_.push_back({0, ~0ULL});
    }
    const auto after = std::partition_point(map_.begin(), map_.end(),
                                            [&](const address_range& each) { return each.begin <= word; });
    return after != map_.begin() && word <= after[-1].end;
  }

  const gpu_session& gpu_;
  buffer_copies& data_;
  const erased_arguments& arguments_;
  std::set<std::pair<CUdeviceptr, CUdeviceptr>> scanned_;
  std::set<CUdeviceptr> found_;
  address_range latest_{};
  std::vector<address_range> map_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
