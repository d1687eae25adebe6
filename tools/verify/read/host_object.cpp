#include "verify/read/host_object.hpp"

#include <preflight/binary/elf.hpp>
#include <preflight/binary/symbol.hpp>
#include <preflight/check/architectures.hpp>
#include <preflight/check/kernel_rules.hpp>

#include <climits>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {
namespace {

// A record of version 1 holds neither `cooperative` nor the extern element's type, but its symbol spells out
// both.
void read_traits(std::string_view record_symbol, host_descriptor& descriptor) {
  const std::string name = demangled_signature(record_symbol);
  const std::string_view traits =
      std::string_view(name).substr(std::min(name.rfind("type_list<"), name.size()));
  // What cannot be demangled still has each name whole, after its length.
  descriptor.described.cooperative =
      contains(traits, "preflight::cooperative") || contains(record_symbol, "_11cooperativeE");
  constexpr std::string_view trait = "preflight::extern_shared<";
  const std::size_t start = traits.find(trait);
  if (start == std::string_view::npos) return;
  const std::string_view arguments = traits.substr(start + trait.size());
  std::size_t end = arguments.find_first_of("<,");
  if (end != std::string_view::npos && arguments[end] == '<') end = end_of_arguments(arguments, end);
  descriptor.extern_element = arguments.substr(0, end);
}

class host_object_parser {
 public:
  explicit host_object_parser(std::string_view bytes) : elf_(bytes) { throw_on_fault(elf_.fault); }

  host_object parse() && {
    if (elf_.header.machine == elf::cuda_machine)
      throw bad_input("this is a cubin. Give the object file (.o).");
    if (elf_.header.type != elf::relocatable_file)
      throw bad_input("this is a linked file. Give its object files (.o).");
    if (elf_.symbols.empty()) throw unknown_format("has no symbols");
    for (const elf_section& section : elf_.sections) read_section(section);
    for (const elf_symbol& symbol : elf_.symbols) read_symbol(symbol);
    for (const elf_symbol& symbol : elf_.symbols) {
      if (symbol.section != 0 && starts_with(symbol.name, "_ZN9preflight6detail8recordedI"))
        read_record(symbol);
    }
    if (!result_.descriptors.empty() || !result_.later_records.empty()) result_.unrecorded.clear();
    throw_on_fault(elf_.fault);
    return std::move(result_);
  }

 private:
  void read_section(const elf_section& section) {
    if (section.name == ".nv_fatbin" || section.name == "__nv_relfatbin") {
      result_.fatbin = section.bytes;
      result_.is_relocatable_device_code = section.name == "__nv_relfatbin";
    }
    if (section.header.type != elf::relocations) return;
    // Code and debugging data have the most relocations by far, and hold no record.
    const std::uint64_t flags = elf_.section_at(section.header.info).header.flags;
    if ((flags & elf::allocated) == 0 || (flags & elf::executable) != 0) return;
    for (std::size_t at = 0; at < section.bytes.size(); at += sizeof(elf::relocation)) {
      const auto relocation = read_at<elf::relocation>(section.bytes, at, "a relocation", elf_.fault);
      relocations_[{section.header.info, relocation.offset}] = relocation;
    }
  }

  // Whether `symbol` is a static variable inside `entity` of preflight::detail, in any release.
  static bool is_static_of(std::string_view symbol, std::string_view entity) {
    constexpr std::string_view scope = "_ZZN9preflight6detail";
    if (!starts_with(symbol, scope)) return false;
    symbol.remove_prefix(scope.size());
    if (starts_with(symbol, entity)) return true;
    const auto release_length = static_cast<std::size_t>(take_number(symbol));
    return release_length < symbol.size() && starts_with(symbol.substr(release_length), entity);
  }

  void read_symbol(const elf_symbol& symbol) {
    const std::string_view name = symbol.name;
    if (name == "__gnu_lto_slim") throw unknown_format("was compiled with -flto; add -ffat-lto-objects");
    if (symbol.type == elf::file_symbol && result_.source.empty()) result_.source = name;
    if (starts_with(name, "__cuda_module_ctor")) result_.is_from_clang_cuda = true;
    if (is_static_of(name, "13state_of_stub")) result_.uses_kernel_ref = true;
    if (is_static_of(name, "15compiled_kernelI")) result_.unrecorded.emplace_back(name);
    if (symbol.type == elf::function_symbol && symbol.section != 0) {
      result_.functions.emplace(name, host_function{symbol.is_local, {symbol.section, symbol.value}});
      // The compiler may fold a function into another, or give it an alias with a dot in its name.
      std::string_view& at_place = function_at_[{symbol.section, symbol.value}];
      if (at_place.empty() || contains(at_place, ".")) at_place = name;
    }
  }

  void read_record(const elf_symbol& symbol) {
    const std::string_view data = elf_.section_at(symbol.section).bytes;
    if (read_at<long long>(data, symbol.value, "a descriptor's record", elf_.fault) != record_version) {
      result_.later_records.emplace_back(symbol.name);
      return;
    }
    host_descriptor& descriptor = result_.descriptors.emplace_back();
    descriptor.described =
        description_from(read_at<recorded_claims>(data, symbol.value, "a descriptor's record", elf_.fault));
    read_traits(symbol.name, descriptor);
    const auto found = relocations_.find({symbol.section, symbol.value + sizeof(recorded_claims)});
    if (found == relocations_.end()) return;

    // A local function is named by its section and an offset.
    const elf_symbol target = elf_.symbol_at(found->second.symbol);
    descriptor.is_in_this_file = target.is_defined;
    descriptor.function =
        target.type == elf::section_symbol
            ? function_at_[{target.section, static_cast<std::uint64_t>(found->second.addend)}]
            : target.name;
    if (descriptor.function.empty())
      throw bad_input("stripped or damaged: a descriptor's function has no name");
  }

  elf_file elf_;
  host_object result_;
  std::map<section_offset, elf::relocation> relocations_;
  std::map<section_offset, std::string_view> function_at_;
};

}  // namespace

description description_from(const recorded_claims& claims) {
  const auto checked = [](long long value, long long least, long long most = 1LL << 40) {
    if (value < least || value > most) throw bad_input("damaged: a descriptor's record is out of range");
    return value;
  };
  description d;
  d.bounds.min_threads = checked(claims.min_threads, 1);
  d.bounds.max_threads = checked(claims.max_threads, unspecified, LLONG_MAX);
  d.bounds.multiple_of = checked(claims.multiple_of, 1);
  d.bounds.power_of_two = claims.power_of_two != 0;
  d.bounds.has_exact = claims.exact[0] != 0;
  for (const long long length : claims.exact) checked(length, 0, device_facts{}.threads_per_block);
  if (d.bounds.has_exact) d.bounds.exact = {claims.exact[0], claims.exact[1], claims.exact[2]};
  checked(smallest_allowed_threads(d.bounds, architecture_facts(default_target_sm)), 1);
  d.max_local = claims.max_local;
  d.static_bytes = checked(claims.static_bytes, unspecified);
  d.sizing = static_cast<shared_sizing>(checked(claims.sizing, 0, static_cast<int>(shared_sizing::fixed)));
  d.sizing_count = checked(claims.sizing_count, 0, 1 << 20);
  d.array_count = d.sizing == shared_sizing::none ? 0 : 1;
  d.arrays[0].element_bytes =
      checked(claims.element_bytes, 0, d.sizing > shared_sizing::by_caller ? 1 << 20 : 1LL << 40);
  d.target_count = static_cast<int>(checked(claims.target_count, 0, max_targets));
  for (int i = 0; i < d.target_count; ++i)
    d.targets[i] = static_cast<int>(checked(claims.targets[i], 1, 9999));
  return d;
}

host_object parse_host_object(std::string_view bytes) {
  if (starts_with(bytes, "!<arch>") || starts_with(bytes, "!<thin>")) {
    throw bad_input("this is an archive. Give its object files (.o).");
  }
  if (starts_with(bytes, "BC\xC0\xDE")) throw unknown_format("is LLVM bitcode; compile it without -flto");
  return host_object_parser(bytes).parse();
}

}  // namespace preflight::detail::verify
