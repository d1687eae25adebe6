// The parsers on hand-written corner cases, and on damaged copies of real files.
#include <random>

#include "verify/check/checks.hpp"
#include "verify/kernels/stubs.hpp"
#include "verify/support.hpp"

namespace {

detail::ptx_module ptx(const std::string& text) {
  return verify::parse_ptx(".version 8.4\n.target sm_90a, debug\n.address_size 64\n" + text);
}

// PREFLIGHT_FUZZ_ROUNDS makes a longer run, best under a sanitizer.
int fuzz_rounds() {
  const char* const given = std::getenv("PREFLIGHT_FUZZ_ROUNDS");
  return given ? static_cast<int>(std::strtol(given, nullptr, 10)) : 150;
}

std::string damaged(std::string bytes, std::mt19937& random) {
  for (auto edits = 1 + random() % 4; edits > 0 && !bytes.empty(); --edits) {
    // The ends of a file hold its tables.
    const std::size_t reach = random() % 2 == 0 ? bytes.size() : std::min<std::size_t>(bytes.size(), 2000);
    const std::size_t at = random() % 2 == 0 ? random() % reach : bytes.size() - 1 - random() % reach;
    const std::size_t length = std::min<std::size_t>(1 + random() % 8, bytes.size() - at);
    const auto kind = random() % 5;
    if (kind == 0) bytes[at] = static_cast<char>(random());
    if (kind == 1) bytes.replace(at, length, length, random() % 2 == 0 ? '\xFF' : '\0');
    if (kind == 2) bytes[at] = "{}()[];:,\"<>.0"[random() % 14];
    if (kind == 3) bytes.replace(at, length, bytes.substr(random() % bytes.size(), length));
    if (kind == 4 && edits == 1) bytes.erase(at, length);
  }
  return bytes;
}

}  // namespace

TEST_CASE("PTX: shared variables have the size of their type and every dimension") {
  const detail::ptx_module module = ptx(R"(
    .shared .align 16 .v4 .f32 vectors[3][2];
    .visible .shared .f16x2 pair, pairs[0x10];
    .extern .shared .align 1024 .b8 dynamic[];
    .extern .shared .b8 theirs[40];)");
  CHECK(module.variant == "a");
  CHECK(module.shared.at("vectors").bytes == 96);
  CHECK(module.shared.at("pair").bytes == 4);
  CHECK(module.shared.at("pairs").bytes == 64);
  CHECK(module.shared.at("dynamic").is_dynamic);
  CHECK(module.shared.at("dynamic").alignment == 1024);
  CHECK_FALSE(module.shared.at("theirs").is_dynamic);
}

TEST_CASE("PTX: only an operand that nothing hides is a use of a shared array") {
  const auto uses = [](const std::string& name, const std::string& body) {
    const detail::ptx_module module =
        ptx(".extern .shared .b8 " + name + "[];\n.entry k() {\n" + body + "\n}");
    return !module.functions.at("k").file_shared.empty();
  };
  CHECK(uses("s", "@!%p1 ld.shared::cta.v2.f32 {%f1, %f2}, [s+8];"));
  CHECK(uses("s", ".loc 1 2 3, function_name $L__info, inlined_at 1 2 3\n$L__BB0: mov.u32 %r1, s;"));
  CHECK(uses("p", "{ .reg .pred p; } mov.u32 %r1, p;"));
  CHECK(uses("r", ".reg .b32 r<3>; mov.u32 r1, r;"));
  CHECK(uses("s", "mov.pred %p1, 0; @%p1 bra L; mov.u32 %r1, s; L: ret;"));
  CHECK(uses("s", "mov.pred %p1, -1; @!%p1 bra L; mov.u32 %r1, s; L: ret;"));
  CHECK(uses("s", "mov.pred %p1, -1; A: @%p1 bra L; mov.u32 %r1, s; L: setp.eq.s32 %p1, %r1, 0; bra A;"));
  CHECK(uses("s", "bra L; A: mov.u32 %r1, s; L: T: .branchtargets A; brx.idx %r2, T;"));
  CHECK_FALSE(uses("s", "mov.pred %p1, -1; @%p1 bra L; mov.u32 %r1, s; L: ret;"));
  CHECK_FALSE(uses("s", "mov.pred %p1, 0; @%p1 bra A; bra.uni L; A: mov.u32 %r1, s; L: ret;"));
  CHECK_FALSE(uses("p", "{ .reg .pred q, p; setp.eq.s32 p, %r1, 0; }"));
  CHECK_FALSE(uses("r1", ".reg .b32 r<3>; mov.u32 r1, 0;"));
  CHECK_FALSE(uses("max", "max.s32 %r1, %r2, %r3;"));
  CHECK_FALSE(uses("s", "// mov.u32 %r1, s;\n/* s; */ .pragma \"s\"; ret;"));
}

TEST_CASE("PTX: calls, bounds and alloca") {
  const detail::ptx_module module = ptx(R"(
    .extern .func (.param .b32 out) declared(.param .b32 in);
    .visible .entry k(.param .align 8 .b8 k_param[16]) .reqntid 8, 4 .minnctapersm 2 {
      call.uni (out), declared, (in);
      alloca.u64 %rd1, %rd2, 16;
    }
    .func f() { shape : .callprototype _ (); call %rd1, (), shape; }
    .section .debug_info { .b8 1 .b64 k })");
  REQUIRE(module.functions.size() == 2);
  const detail::ptx_function& kernel = module.functions.at("k");
  CHECK((kernel.calls == std::vector<std::string>{"declared"}));
  CHECK(kernel.launch_bound == 32);
  CHECK(kernel.required_block[1] == 4);
  CHECK(kernel.grows_stack);
  CHECK_FALSE(kernel.calls_indirectly);
  CHECK(module.functions.at("f").calls_indirectly);
  CHECK_THROWS_AS(ptx(".invented x;"), verify::unknown_format);
}

TEST_CASE("PTX: a function always traps only if no path returns") {
  const auto traps = [](const std::string& body) {
    const verify::ptx_file file =
        verify::parse_ptx(".version 8.4\n.target sm_90\n.entry k() {\n" + body + "\n}");
    return file.behaviours.begin()->second.always_traps;
  };
  CHECK(traps("trap; ret;"));
  CHECK(traps("@%p1 bra L; st.global.u32 [%rd1], 0; L: brkpt; ret;"));
  CHECK_FALSE(traps("@%p1 trap; ret;"));
  CHECK_FALSE(traps("@%p1 bra L; trap; L: mov.u32 %r1, 0;"));
  CHECK_FALSE(traps("L: st.global.u32 [%rd1], 0; @%p1 bra L; trap;"));
}

TEST_CASE("source: a kernel is overloaded by any function that lookup finds with it") {
  const auto is_overloaded = [](const std::string& others, const char* kernel = "k") {
    const verify::source_index index =
        verify::index_source("# 1 \"a.cu\"\n" + others +
                             " __attribute__((global)) void k(int* p) { char c = '{'; }"
                             " namespace a::b { __attribute__((global)) void k(int* p) {} }");
    REQUIRE(index.kernel_named(kernel) != nullptr);
    return index.kernel_named(kernel)->is_overloaded;
  };
  CHECK(is_overloaded("void k(int* p, int n);"));
  CHECK(is_overloaded("namespace { template <class T> void k(T) {} }"));
  CHECK(is_overloaded("__attribute__((global)) void k(float* p) {}"));
  CHECK(is_overloaded("namespace std { inline namespace v1 { void k(); } } using namespace std;"));
  CHECK(is_overloaded("namespace a { namespace b { void k(); } }", "a::b::k"));
  CHECK_FALSE(is_overloaded("void k(int* p, int n);", "a::b::k"));
  CHECK_FALSE(is_overloaded("__attribute__((global)) void k(int*);"));
  CHECK_FALSE(is_overloaded("namespace std { void k(); } struct s { void k(); }; auto t = R\"(\" k() {)\";"));
}

TEST_CASE("a name is shown as its author wrote it") {
  CHECK(detail::kernel_source_name("plain_c") == "plain_c");
  CHECK(detail::kernel_source_name("__nv_static_7__a_b_cu__ZN2ns12_GLOBAL__N_14scanILi8EEEvPf") ==
        "ns::scan<8>");
  CHECK(detail::kernel_source_name("_Z4scanILi8EEjv") == "scan<8>");
  CHECK(detail::kernel_source_name("_ZN2ns4scanILi8EEEvP?unreadable") == "ns::scan<8>");
  // Each parameter has the one before it twice, so the last would take 2^36 characters.
  std::string doubling = "_Z1f1AIiiE";
  for (const char last : std::string("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    doubling += std::string("S_IS") + last + "_S" + last + "_E";
  CHECK(detail::demangled_signature(doubling).size() < 1 << 24);
}

TEST_CASE("a truncated file is an error that names it") {
  const scratch_copy copy("release/other/claims.o");
  for (const std::string name : {"claims.o", "claims.compute_90.cubin", "claims.compute_90.ptx"}) {
    const std::string whole = copy.get(name);
    // What follows the last statement of PTX, or a cubin's section table, is never read.
    const auto header = detail::elf_file(whole).header;
    const std::size_t needed =
        detail::ends_with(name, ".ptx")
            ? whole.rfind('}')
            : header.sections_at + header.section_count * sizeof(detail::elf::section_header);
    std::vector<std::size_t> sizes{needed - 1, std::min(whole.rfind(".entry"), needed - 1)};
    for (std::size_t size = 0; size < needed; size += needed / 23) sizes.push_back(size);
    for (const std::size_t size : sizes) {
      INFO(name, " cut to ", size);
      copy.put(name, whole.substr(0, size));
      CHECK_THROWS_WITH_AS(copy.run(), doctest::Contains((name + ": error: ").c_str()), verify::bad_input);
    }
    copy.put(name, whole);
  }
}

TEST_CASE("a file that is no object says what to give") {
  CHECK_THROWS_WITH(verify::parse_host_object("!<arch>\n"), doctest::Contains("archive"));
  CHECK_THROWS_WITH(verify::read_file("/dev/zero", 1), doctest::Contains("over the limit of 1 MiB"));
  CHECK_THROWS_WITH(verify::parse_host_object("int main() {}"), doctest::Contains("not an ELF file"));
  CHECK_THROWS_WITH(verify::read_objects({"/proc/self/exe"}), doctest::Contains("linked file"));
  CHECK_THROWS_WITH(verify::read_objects({FIXTURE_OBJECTS}), doctest::Contains("cannot be read"));
}

TEST_CASE("fuzz: damaged files are read, or refused with a message, all the way to the report") {
  std::mt19937 random(1);
  const auto fuzz = [&](const char* fixture, const char* name, int rounds) {
    const scratch_copy copy(fixture);
    const std::string whole = copy.get(name);
    int refused = 0;
    for (int round = 0; round < rounds; ++round) {
      copy.put(name, damaged(whole, random));
      try {
        gate_run run = copy.run();
        verify::make_entries(run.index, 0);
      } catch (const verify::bad_input& error) {
        CHECK_CONTAINS(error.what(), ": error: ");
        ++refused;
      }
    }
    return refused;
  };
  const int rounds = fuzz_rounds();
  CHECK(fuzz("release/other/claims.o", "claims.o", rounds) > 0);
  CHECK(fuzz("release/other/claims.o", "claims.compute_90.cubin", rounds) > 0);
  CHECK(fuzz("release/other/claims.o", "claims.compute_90.ptx", rounds) > 0);
  CHECK(fuzz("debug/other/claims.o", "claims.sm_90.cubin", rounds) > 0);
  CHECK(fuzz("debug/other/claims.o", "claims.ptx", rounds) > 0);
}

TEST_CASE("fuzz: records, the fatbin's table, the stub file and the source") {
  std::mt19937 random(2);
  const std::string object = verify::read_file(FIXTURE_OBJECTS "/release/claims.o");
  const verify::host_object host = verify::parse_host_object(object);
  const std::string stub = verify::read_file(FIXTURE_OBJECTS "/debug/claims.o.keep/claims.cudafe1.stub.c");
  const std::string registration = stub.substr(stub.find("__cudaRegisterEntry("));
  const std::string source = verify::read_file(FIXTURE_OBJECTS "/release/claims.o.keep/claims.cpp4.ii");
  gate_run run = gate_run::of_fixtures("release");
  const verify::built_kernel& kernel = run.index.kernels_of(run.objects[0]).begin()->second;

  int refused = 0;
  for (int round = 0; round < fuzz_rounds(); ++round) {
    const auto& descriptor = host.descriptors[round % host.descriptors.size()];
    std::set<std::string> functions{damaged(detail::demangled_signature(descriptor.function), random)};
    std::set<std::string> kernels{kernel.symbol};
    verify::match_stubs(functions, kernels, damaged(registration, random));
    verify::index_source(damaged(source.substr(source.size() - 6000), random));
    try {
      const auto claims = detail::claims_of(descriptor.described);
      const std::string bytes = damaged({reinterpret_cast<const char*>(&claims), sizeof(claims)}, random);
      detail::read_fault fault;
      const auto described =
          verify::description_from(detail::read_at<detail::recorded_claims>(bytes, 0, "", fault));
      verify::check_descriptor({"", true, described, "float"}, kernel);
      verify::checked_read(
          detail::read_fatbin(damaged(host.fatbin.substr(0, 80), random) + host.fatbin.substr(80)));
    } catch (const verify::bad_input&) {
      ++refused;
    } catch (const verify::unknown_format&) {
      ++refused;
    }
  }
  CHECK(refused > 0);
  CHECK(refused < fuzz_rounds());
}
