// What pf::library and pf::compile decide before they ask a driver.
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

TEST_CASE("a binary image that is cut anywhere is called truncated") {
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

TEST_CASE("PTX that is cut inside a kernel is called truncated, and any saved form reads the same") {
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

TEST_CASE("damage never makes the readers leave the image") {
  std::mt19937 random(3);
  int refused = 0;
  for (const char* format : {"cubin", "fatbin", "ptx"}) {
    const std::string whole = read_image(format);
    for (int round = 0; round < 200; ++round) {
      std::string damaged = whole;
      for (int i = 0; i < 4; ++i)
        damaged[random() % (i < 2 ? 96 : whole.size())] = static_cast<char>(random());
      refused += static_cast<int>(!detail::inspect_image(damaged).fault.empty());
      if (whole[0] == '/') CHECK(detail::kernels_with_extern_shared(damaged).size() <= 1);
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
  std::vector<const detail::image_kernel*> pointers;
  pointers.reserve(kernels.size());
  for (const detail::image_kernel& kernel : kernels) pointers.push_back(&kernel);
  const detail::image_kernel* found = nullptr;
  pf::status outcome = detail::find_kernel(pointers, "it", name, stated, false, found);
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

TEST_CASE("the source tells types and extern shared memory") {
  const std::string source = R"(
    #include <preflight/preflight.cuh>
    namespace a::b { extern "C" { __global__ void spanned(const float* __restrict__ in, preflight::shared_span<float> s) { s[1] = *in; } } }
    __noinline__ __device__ float read(int i) { extern __shared__ float kept[]; return kept[i]; }
    extern "C" __global__ void indirect(float* out) { *out = read(threadIdx.x); }
    extern "C" __global__ void unshared() {})";
  const std::vector<std::string> flags = {"-arch=compute_80"};
  detail::compiled_program compiled;
  expect_ok(detail::run_nvrtc(source, flags, {}, compiled));
  CHECK(detail::kernels_with_extern_shared(compiled.ptx).size() == 2);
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

}  // namespace
