// Tests the checks that pf::library and pf::compile make before they call the driver.
#include <preflight/nvrtc.hpp>
#include <support/expect.hpp>
#include <support/images.hpp>

#include <random>

namespace {

namespace detail = pf::detail;

pf::status load(const std::string& bytes) {
  return thrown_by([&] { pf::library::from_image(bytes.data(), bytes.size()); });
}

TEST_CASE("missing, empty and foreign files") {
  expect_refusal(thrown_by([] { pf::library::from_file("no %s such.cubin"); }), pf::errc::image,
                 {"no %s such.cubin is missing"});
  expect_refusal(thrown_by([] { pf::library::from_file(IMAGE_DIR); }), pf::errc::image, {"cannot be read"});
  expect_refusal(thrown_by([] { pf::library::from_file("/proc/self/exe"); }), pf::errc::image,
                 {"host object"});
  expect_refusal(thrown_by([] { pf::library::from_image(nullptr, 8); }), pf::errc::image, {"null"});
  expect_refusal(thrown_by([] { pf::library().get<void()>("any"); }), pf::errc::image, {"library is empty"});
  for (const char* empty : {"", "\xEF\xBB\xBF", " \r\n"})
    expect_refusal(load(empty), pf::errc::image, {"is empty"});
  expect_refusal(load("__global__ void k() {}"), pf::errc::image, {"pf::compile"});
}

TEST_CASE("a binary image that is cut anywhere is reported as truncated") {
  for (const char* format : {"cubin", "fatbin"}) {
    const std::string whole = read_image(format);
    CHECK(detail::inspect_image(whole).fault.empty());
    for (std::size_t size = 1; size < whole.size();
         size += size < 100 || size + 100 > whole.size() ? 1 : 37) {
      REQUIRE(detail::starts_with(detail::inspect_image(std::string_view(whole).substr(0, size)).fault,
                                  "is truncated"));
    }
  }
  CHECK(detail::inspect_image(read_image("other.cubin")).built_for ==
        detail::inspect_image(read_image("other.fatbin")).built_for);
}

TEST_CASE("PTX that is cut inside a kernel is reported as truncated, and every encoding reads the same") {
  const std::string ptx = read_image("ptx");
  const std::size_t entry = ptx.rfind(".entry");
  for (std::size_t size = entry + 6; size < ptx.find("ret;", entry); ++size) {
    REQUIRE(detail::contains(detail::inspect_image(ptx.substr(0, size)).fault, "truncated"));
  }
  for (const std::string& saved : {ptx + '\0', "\xEF\xBB\xBF" + with_crlf(ptx), as_utf16(with_crlf(ptx))}) {
    const detail::image read = detail::inspect_image(saved);
    CHECK((read.fault.empty() && read.bytes == ptx));
  }
}

TEST_CASE("the readers stay in bounds on a corrupted image") {
  std::mt19937 random(3);
  int refused = 0;
  for (const char* format : {"cubin", "fatbin", "ptx"}) {
    const std::string whole = read_image(format);
    for (int round = 0; round < 200; ++round) {
      std::string damaged = whole;
      for (int i = 0; i < 4; ++i)
        damaged[random() % (i < 2 ? 96 : whole.size())] = static_cast<char>(random());
      refused += static_cast<int>(!detail::inspect_image(damaged).fault.empty());
      CHECK(detail::inspect_image(damaged).extern_shared_users.size() <= 1);
    }
  }
  CHECK(refused > 50);
}

template <class Signature>
pf::status find(std::initializer_list<const char*> symbols, const char* name, std::string* symbol = nullptr) {
  const detail::signature stated =
      detail::stated_signature(typename detail::signature_of<Signature>::parameters{});
  std::vector<detail::image_kernel> kernels;
  for (const char* each : symbols) {
    kernels.push_back(detail::describe_symbol(each));
    kernels.back().parameters.places = {{0, 8}};
  }
  detail::kernel_index index;
  for (const detail::image_kernel& kernel : kernels) index.add(kernel);
  const detail::image_kernel* found = nullptr;
  pf::status outcome = detail::find_kernel(index, "it", name, stated, found);
  if (found && symbol) *symbol = found->symbol;
  return outcome;
}

TEST_CASE("names and signatures") {
  const auto all = {"_Z1kPf",
                    "_Z1kPd",
                    "_ZN1a1kEPf",
                    "_ZN1a4twinEPf",
                    "_ZN1b4twinEPf",
                    "_Z4scanIfEvPT_",
                    "_Z4pickI1SEvNT_4typeE",
                    "plain"};
  std::string symbol;
  for (const auto& [name, expected] : {std::pair{"k", "_Z1kPf"},
                                       {"::k", "_Z1kPf"},
                                       {"a::k", "_ZN1a1kEPf"},
                                       {"b::twin", "_ZN1b4twinEPf"},
                                       {"scan< float >", "_Z4scanIfEvPT_"},
                                       {"scan", "_Z4scanIfEvPT_"},
                                       {"pick", "_Z4pickI1SEvNT_4typeE"},
                                       {"_ZN1a4twinEPf", "_ZN1a4twinEPf"},
                                       {"plain", "plain"}}) {
    expect_ok(find<void(float*)>(all, name, &symbol));
    CHECK(symbol == expected);
  }
  expect_refusal(find<void(float*)>(all, "twin"), pf::errc::image,
                 {"ambiguous", "a::twin(float*)", "b::twin(float*)"});
  expect_refusal(find<void(float*)>(all, "win"), pf::errc::image, {"no such kernel", "scan<float>(float*)"});
  expect_refusal(find<void(int*)>(all, "k"), pf::errc::signature, {"k(float*)", "k(double*)", "void(int*)"});
  expect_refusal(find<void(double*)>(all, "scan"), pf::errc::signature, {"(float*)"});
  expect_refusal(find<void(int)>(all, "plain"), pf::errc::signature, {"8 B at 0", "4 B at 0"});
}

TEST_CASE("parameter types and extern shared use are recovered from source") {
  const std::string source = R"(
    #include <preflight/preflight.cuh>
    namespace a::b { extern "C" { __global__ void spanned(const float* __restrict__ in, preflight::shared_span<float> s) { s[1] = *in; } } }
    __noinline__ __device__ float read(int i) { extern __shared__ float kept[]; return kept[i]; }
    extern "C" __global__ void indirect(float* out) { *out = read(threadIdx.x); }
    extern "C" __global__ void unshared() {})";
  const std::vector<std::string> flags = {"-arch=compute_80"};
  detail::nvrtc_output compiled;
  expect_ok(detail::run_nvrtc(source, flags, {}, compiled));
  const auto users = detail::inspect_image(compiled.ptx).extern_shared_users;
  CHECK((users.count("spanned") == 1 && users.count("indirect") == 1 && users.count("unshared") == 0));
  CHECK(detail::probe_parameter_types(source, flags, {"spanned", "indirect", "absent"}) ==
        std::vector<std::string>{"(float const*, preflight::shared_span<float, 16ul>)", "(float*)", ""});
}

TEST_CASE("bad source is refused with the compiler's log") {
  pf::compile_options options;
  options.flags = {"-arch=compute_80"};
  expect_refusal(thrown_by([&] { pf::compile("\n__global__ void k() { missing = 1; }", options); }),
                 pf::errc::image, {"source.cu(2)", "\"missing\""});
  expect_refusal(thrown_by([&] { pf::compile("\r\n", options); }), pf::errc::image, {"empty"});
  options.flags.emplace_back("--no-such-flag");
  expect_refusal(thrown_by([&] { pf::compile("int i;", options); }), pf::errc::image, {"--no-such-flag"});
}

const std::string ptx_header = ".version 8.0\n.target sm_80\n";

TEST_CASE("PTX that the reader cannot parse is unknown, and left to the driver") {
  const std::string kernel =
      ".extern .shared .b8 s[];\n.visible .entry k() .reqntid 128 { mov.u32 %r1, s; }\n";
  const detail::image plain = detail::inspect_image(ptx_header + kernel);
  CHECK((plain.fault.empty() && plain.extern_shared_users.count("k") == 1));
  for (const char* later : {".later 1;\n", ".later 1\n", "#pragma later\n", ".shared .b8 t[N];\n", "\x1A"}) {
    for (const std::string& text :
         {(ptx_header + kernel).append(later), (ptx_header + later).append(";\n").append(kernel)}) {
      const detail::image read = detail::inspect_image(text);
      CHECK_MESSAGE((read.fault.empty() && read.extern_shared_users.empty()), text);
    }
  }
}

TEST_CASE("a register shadows an extern array, and a long call chain still reaches one") {
  std::string text = ptx_header + ".extern .shared .b8 h[];\n.func f0() { mov.u32 %r1, h; }\n";
  for (int i = 1; i < 20000; ++i)
    text += ".func f" + std::to_string(i) + "() { call f" + std::to_string(i - 1) + ", (); }\n";
  text += ".entry far() { call f19999, (); }\n.entry hidden() { { .reg .b16 h, r; mov.b16 h, 0; } }\n";
  const auto users = detail::inspect_image(text).extern_shared_users;
  CHECK((users.count("far") == 1 && users.count("hidden") == 0));
}

TEST_CASE("the syntax tree has each statement with its line, its operands and its variables") {
  const std::string text = ptx_header + ".entry k(.param .u64 .ptr .global .align 4 p) {\n.loc 1 7 3\n" +
                           ".reg .f32 %f<2>; /* two\nlines */ L: @!%p1 ld.global.f32 %f1,\n[%rd1+4];\n}";
  const detail::ptx_module module = detail::read_ptx(text, detail::ptx_bodies::keep);
  const detail::ptx_function& kernel = module.functions.at("k");
  const std::vector<detail::ptx_statement>& s = kernel.body.statements;
  REQUIRE((s.size() == 4 && kernel.parameters.size() == 1));
  CHECK((kernel.parameters[0].is_pointer && kernel.parameters[0].bytes == 8));
  CHECK((s[0].kind == detail::statement_kind::location && s[0].tokens[1] == "7" && s[0].line == 4));
  CHECK((s[1].end_variable == 1 && kernel.body.variables[0].count == 2));
  CHECK((s[2].kind == detail::statement_kind::label && s[2].word == "L"));
  CHECK((s[3].is_negated && s[3].guard == "%p1" && s[3].operation() == "ld" && s[3].line == 6));
  CHECK(detail::split(s[3].tokens)[1].is_in("["));
}

TEST_CASE("a required block is read from each format") {
  for (const char* format : {"required.ptx", "required.cubin", "required.fatbin"}) {
    const detail::image read = detail::inspect_image(read_image(format));
    INFO(std::string(format));
    REQUIRE(read.fault.empty());
    CHECK(detail::required_block_of(read, "required", read.parts[0].sm) == detail::block_size{64, 2, 1});
    CHECK(detail::required_block_of(read, "open", read.parts[0].sm) == detail::block_size{});
  }
  // The driver may pick a part that could not be read.
  detail::image mixed;
  mixed.parts = {{detail::code_kind::cubin, 80, true, {{"k", {32, 1, 1}}}},
                 {detail::code_kind::ptx, 80, false, {}}};
  CHECK(detail::required_block_of(mixed, "k", 80)[0] == 32);
  CHECK(detail::required_block_of(mixed, "k", 90)[0] == 0);
}

TEST_CASE("UTF-16 of either byte order is decoded, and refused if it is cut") {
  std::string text;
  CHECK((detail::decode_text({"\xFE\xFF\0a\xD8\x3D\xDE\0", 8}, text) && text == "a\xF0\x9F\x98\x80"));
  CHECK((detail::decode_text({"\xFF\xFE"
                              "a\0\0",
                              5},
                             text) &&
         text == "a"));
  expect_refusal(load(as_utf16(ptx_header) + "x"), pf::errc::image, {"truncated or damaged UTF-16"});
}

TEST_CASE("pf::shared_span needs no include, in the source or in a header, and pf stays free otherwise") {
  const std::vector<std::string> flags = {"-arch=compute_80", "-I" IMAGE_SOURCES};
  detail::nvrtc_output compiled;
  expect_ok(detail::run_nvrtc("#include \"span_kernel.h\"", flags, {}, compiled));
  expect_ok(detail::run_nvrtc("__device__ float pf; // no pf::shared_span", flags, {}, compiled));
  const pf::status broken =
      detail::run_nvrtc("#include \"span_kernel.h\"\n__device__ int i = missing;", flags, {}, compiled);
  expect_refusal(broken, pf::errc::image, {"\"missing\"", "1 error"});
}

}  // namespace
