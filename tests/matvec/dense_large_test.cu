// Matrices and vectors of more than 2^31 elements. They are zero but for their far end.
#include <cstdint>
#include <preflight/matvec.cuh>
#include <vector>

#include "matvec/guarded_array.cuh"

namespace {

constexpr std::int64_t side = 46400;
constexpr std::int64_t elements = side * side;
static_assert(elements - side > std::int64_t{1} << 31);

bool lacks_room() {
  std::size_t free = 0;
  std::size_t total = 0;
  return cudaMemGetInfo(&free, &total) != cudaSuccess || free < 5 * elements;
}

// `elements` halves, of which the last `side` hold `tail`.
class large_array {
 public:
  explicit large_array(float tail) {
    const std::vector<__half> last(side, __float2half(tail));
    REQUIRE_CUDA(
        cudaMemcpy(data() + elements - side, last.data(), side * sizeof(__half), cudaMemcpyHostToDevice));
  }

  __half* data() const { return memory_.get(); }

  float at(std::int64_t index) const {
    __half value{};
    REQUIRE_CUDA(cudaMemcpy(&value, data() + index, sizeof(value), cudaMemcpyDeviceToHost));
    return __half2float(value);
  }

 private:
  device_array<__half> memory_{elements};
};

}  // namespace

TEST_CASE("matvec indexes a matrix past 2^31 elements" * doctest::skip(lacks_room())) {
  const large_array a(0.25F);
  const guarded_array<__half> x(numbers(side, 1));
  for (const int shift : {0, 1}) {
    const std::int64_t length = side - 32 * shift;
    const guarded_array<__half> by_rows(numbers(side, not_a_number));
    pf::matvec<__half>(side, length, pf::row_major, side)(1, a.data() + shift, x.data(), 0, by_rows.data());
    expectation expected{numbers(side), numbers(side)};
    expected.values.back() = 0.25 * static_cast<double>(length);
    expected.check(by_rows.read());

    const guarded_array<__half> by_cols(numbers(length, not_a_number));
    pf::matvec<__half>(length, side, pf::col_major, side)(1, a.data() + shift, x.data(), 0, by_cols.data());
    expectation{numbers(length, 0.25), numbers(length)}.check(by_cols.read());
  }
}

TEST_CASE("matvec indexes x and y past 2^31 elements" * doctest::skip(lacks_room())) {
  const large_array a(0.25F);
  const guarded_array<__half> two({2});
  for (const pf::matrix_layout layout : {pf::row_major, pf::col_major}) {
    for (const int shift : {0, 1}) {
      const large_array vector(1);
      const guarded_array<__half> dot({not_a_number});
      pf::matvec<__half>(1, elements - shift, layout)(1, a.data() + shift, vector.data() + shift, 0,
                                                      dot.data());
      CHECK(dot.read()[0] == 0.25 * side);

      pf::matvec<__half>(elements - shift, 1, layout)(1, a.data() + shift, two.data(), 1,
                                                      vector.data() + shift);
      CHECK(vector.at(elements - side - 1) == 0);
      CHECK(vector.at(elements - side) == 1.5F);
      CHECK(vector.at(elements - 1) == 1.5F);
    }
  }
}
