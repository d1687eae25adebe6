// The README's chart: dense products as a share of the plain read, and the stencil's time on a log scale.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "matvec/suite/results.hpp"

namespace bench {
namespace {

constexpr const char* our_colour = "#1f6fd0";
constexpr const char* cublas_colour = "#e08a1e";
constexpr const char* cusparse_colour = "#7a828c";

constexpr double width = 960;
constexpr double plot_width = 320;
constexpr double plot_top = 96;
constexpr double row_height = 28;

class drawing {
 public:
  drawing() { body_ << std::fixed << std::setprecision(1); }

  void text(double x, double y, const std::string& words, const char* anchor, const char* weight = "normal") {
    body_ << "<text x='" << x << "' y='" << y + 4 << "' text-anchor='" << anchor << "' font-weight='"
          << weight << "'>" << words << "</text>\n";
  }

  void dot(double x, double y, const char* colour) {
    body_ << "<circle cx='" << x << "' cy='" << y << "' r='4' fill='" << colour
          << "' fill-opacity='0.75'/>\n";
  }

  void key(double x, const char* name, const char* colour) {
    dot(x, plot_top - 28, colour);
    text(x + 9, plot_top - 28, name, "start");
  }

  void tick(double x, std::size_t rows, const std::string& label) {
    const double bottom = plot_top + row_height * static_cast<double>(rows);
    body_ << "<path d='M" << x << ' ' << plot_top - 8 << "V" << bottom << "' stroke='#d8dce0'/>\n";
    text(x, bottom + 12, label, "middle");
    height_ = std::max(height_, bottom + 32);
  }

  /// Labels a row and returns its height on the page.
  double row(double left, std::size_t index, const std::string& label) {
    const double y = plot_top + row_height * (static_cast<double>(index) + 0.4);
    body_ << "<path d='M" << left << ' ' << y << "h" << plot_width << "' stroke='#eef0f2'/>\n";
    text(left - 10, y, label, "end");
    return y;
  }

  void save(const std::string& path) const {
    std::ofstream file(path);
    file << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << height_
         << "' viewBox='0 0 " << width << ' ' << height_
         << "' font-family='sans-serif' font-size='13' fill='#22262a'>\n"
         << "<rect width='100%' height='100%' fill='white'/>\n"
         << body_.str() << "</svg>\n";
    if (!file.flush()) throw std::runtime_error("cannot write " + path);
  }

 private:
  std::ostringstream body_;
  double height_ = plot_top;
};

void draw_dense(drawing& chart, double left, const std::vector<dense_result>& results) {
  const auto label_of = [](const dense_result& result) {
    return std::to_string(result.shape.rows) + " x " + std::to_string(result.shape.cols);
  };
  std::vector<std::string> labels;
  double largest = 1;
  for (const dense_result& result : results) {
    if (!result.standard) continue;
    if (labels.empty() || labels.back() != label_of(result)) labels.push_back(label_of(result));
    largest = std::max(largest, result.microseconds.read /
                                    std::min(result.microseconds.product, result.microseconds.cublas));
  }
  const auto place = [&](double share) { return left + plot_width * share / largest; };

  chart.text(left, plot_top - 50, "Dense: share of a plain read's rate", "start", "bold");
  chart.key(left + 4, "preflight", our_colour);
  chart.key(left + 88, "cuBLAS", cublas_colour);
  chart.text(left + 160, plot_top - 28, "(3 types x 2 layouts)", "start");
  for (int percent = 0; percent <= 100; percent += 25) {
    chart.tick(place(percent / 100.0), labels.size(), std::to_string(percent) + "%");
  }
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const double y = chart.row(left, i, labels[i]);
    for (const dense_result& result : results) {
      if (!result.standard || label_of(result) != labels[i]) continue;
      chart.dot(place(result.microseconds.read / result.microseconds.product), y - 4, our_colour);
      chart.dot(place(result.microseconds.read / result.microseconds.cublas), y + 4, cublas_colour);
    }
  }
}

void draw_stencil(drawing& chart, double left, const std::vector<stencil_result>& results) {
  double decades = 1;
  for (const stencil_result& result : results) {
    const double slowest =
        std::max({result.microseconds, result.cublas_microseconds, result.cusparse_microseconds});
    decades = std::max(decades, std::ceil(std::log10(slowest)));
  }
  const auto place = [&](double microseconds) {
    return left + plot_width * std::log10(microseconds) / decades;
  };

  chart.text(left, plot_top - 50, "Block stencil: microseconds per product", "start", "bold");
  chart.key(left + 4, "preflight", our_colour);
  chart.key(left + 88, "13 cuBLAS calls", cublas_colour);
  chart.key(left + 220, "cuSPARSE BSR", cusparse_colour);
  for (int decade = 0; decade <= decades; ++decade) {
    chart.tick(place(std::pow(10, decade - 6)), results.size(), "1" + std::string(decade, '0'));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double y = chart.row(left, i, "b = " + std::to_string(results[i].b));
    chart.dot(place(results[i].microseconds), y, our_colour);
    chart.dot(place(results[i].cublas_microseconds), y, cublas_colour);
    chart.dot(place(results[i].cusparse_microseconds), y, cusparse_colour);
  }
}

}  // namespace

void draw_chart(const std::string& path, const std::string& gpu, const std::vector<dense_result>& dense,
                const std::vector<stencil_result>& stencil) {
  drawing chart;
  chart.text(width / 2, 16, "Matrix-vector products on cold data, " + gpu, "middle");
  draw_dense(chart, 140, dense);
  draw_stencil(chart, 590, stencil);
  chart.save(path);
}

}  // namespace bench
