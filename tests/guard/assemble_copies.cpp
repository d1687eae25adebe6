// Has each kernel of some PTX files guarded, for a stream and for a graph, and gives each copy to ptxas:
//
//     assemble_copies <ptxas and its options> <file>...
#include <preflight/dry_run.hpp>
#include <preflight/dry_run/queries.hpp>
#include <preflight/library.hpp>
#include <preflight/nvrtc.hpp>
#include <preflight/support/format.hpp>

#include <preflight/binary/ptx.hpp>
#include <runtime/fake_cuda.hpp>

#include <unistd.h>

#include <deque>
#include <stdexcept>

namespace {

namespace pf = preflight;
namespace detail = preflight::detail;

// Each 64-bit integer is a pointer, and every other value is 4.
void launch_on_fake(detail::kernel_state& state, const detail::ptx_function& function) {
  std::vector<detail::parameter> parameters;
  std::deque<std::vector<std::uint64_t>> values;
  std::vector<void*> addresses;
  for (const detail::ptx_variable& each : function.parameters) {
    const bool is_pointer = each.bytes == 8 && !each.is_float && !each.is_array;
    parameters.push_back(
        is_pointer ? detail::parameter_of<void*>()
                   : detail::parameter{detail::value_kind::other, static_cast<unsigned>(each.bytes)});
    values.emplace_back(each.bytes / 8 + 2, 4);
    if (is_pointer) values.back() = {fake::memory_of(fake::large), detail::unknown_length};
    addresses.push_back(values.back().data());
  }
  detail::description described =
      detail::describe(detail::type_list<>{}, detail::type_list<pf::extern_shared<char>>{});
  described.parameter_count = static_cast<int>(parameters.size());
  described.parameters = parameters.data();
  detail::prepared_launch plan;
  plan.kernel = &state;
  plan.described = &described;
  const auto& block = function.required_block;
  const auto& cluster = function.required_cluster;
  detail::prepare(
      plan,
      detail::make_request(pf::grid(cluster[0] != 0 ? dim3(cluster[0], cluster[1], cluster[2]) : dim3(1)),
                           pf::block(block[0] != 0 ? dim3(block[0], block[1], block[2]) : dim3(32)),
                           pf::shared<char>(4096)),
      nullptr, nullptr);
  static_cast<void>(detail::launch_with_guards({plan, addresses.data()}, &plan));
  cudaGraphNode_t node = nullptr;
  static_cast<void>(detail::add_node(plan, {addresses.data(), nullptr}, fake::graph(), {}, node));
}

void launch_all_in(const std::string& ptx) {
  static std::deque<std::string> symbols;
  static std::deque<fake::kernel> kernels;
  const detail::ptx_module module = detail::read_ptx(ptx);
  for (fake::kernel& each : kernels) each.symbol = "of an earlier file";
  for (const auto& [name, function] : module.functions) {
    if (!function.is_kernel) continue;
    fake::kernel& added =
        kernels.emplace_back(nullptr, symbols.emplace_back(name).c_str(), detail::kernel_facts{128});
    added.parameter_bytes.clear();
    for (const detail::ptx_variable& each : function.parameters) added.parameter_bytes.push_back(each.bytes);
  }
  pf::library library = pf::library::from_image(ptx.data(), ptx.size());
  for (detail::loaded_kernel& each : detail::library_access::of(library).get()->kernels) {
    if (const auto found = module.functions.find(each.symbol); found != module.functions.end())
      launch_on_fake(each.state, found->second);
  }
}

bool assembles(const std::string& ptxas, const std::string& ptx, std::size_t number) {
  const std::string path = detail::joined("copy_", getpid(), "_", number, ".ptx");
  const std::string command = detail::joined(ptxas, " ", path, " -o /dev/null");
  // NOLINTNEXTLINE(bugprone-command-processor)
  const bool passes = detail::write_file(path, ptx) == 0 && std::system(command.c_str()) == 0;
  if (passes) static_cast<void>(std::remove(path.c_str()));
  return passes;
}

}  // namespace

int main(int count, char** arguments) try {
  cudaSetDevice(fake::large);
  for (int i = 2; i < count; ++i) {
    std::string ptx;
    if (detail::append_file(arguments[i], ptx) != 0)
      throw std::runtime_error(arguments[i] + std::string(" cannot be read"));
    const std::size_t before = fake::guarded_copies().size();
    launch_all_in(ptx);
    if (fake::guarded_copies().size() == before)
      throw std::runtime_error(arguments[i] + std::string(" gives no copy"));
  }
  const std::vector<std::string>& copies = fake::guarded_copies();
  int refused = 0;
  for (std::size_t i = 0; i < copies.size(); ++i) refused += assembles(arguments[1], copies[i], i) ? 0 : 1;
  std::printf("ptxas refused %d of %zu copies\n", refused, copies.size());
  return refused == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
