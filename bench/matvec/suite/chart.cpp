// The README's chart: dense products as a share of the plain read, and the stencil's time beside its floor.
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
constexpr const char* float_colour = "#2a9d62";
constexpr const char* floor_colour = "#7a828c";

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

  void dot(double x, double y, const char* colour, double radius = 4) {
    body_ << "<circle cx='" << x << "' cy='" << y << "' r='" << radius << "' fill='" << colour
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

  void level(double left, double y, const std::string& label) {
    body_ << "<path d='M" << left << ' ' << y << "h" << plot_width << "' stroke='#eef0f2'/>\n";
    text(left - 10, y, label, "end");
  }

  /// Labels a row and returns its height on the page.
  double row(double left, std::size_t index, const std::string& label) {
    const double y = plot_top + row_height * (static_cast<double>(index) + 0.4);
    level(left, y, label);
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
  constexpr int step = 10;  // microseconds between the lines
  constexpr double height = 10 * row_height;
  double slowest = step;
  for (const stencil_result& result : results)
    slowest = std::max({slowest, result.microseconds, result.float_microseconds});
  const double top = std::ceil(slowest / step) * step;
  const auto across = [&](int b) { return left + plot_width * b / 64; };
  const auto up = [&](double microseconds) { return plot_top + height * (1 - microseconds / top); };

  chart.text(left, plot_top - 50, "Block stencil: microseconds, by block size b", "start", "bold");
  chart.key(left + 4, "double", our_colour);
  chart.key(left + 80, "float", float_colour);
  chart.key(left + 140, "double's floor", floor_colour);
  for (int b = 0; b <= 64; b += 8) chart.tick(across(b), 10, std::to_string(b));
  for (int time = 0; time <= top; time += step) chart.level(left, up(time), std::to_string(time));
  for (const stencil_result& result : results) {
    chart.dot(across(result.b), up(result.floor_microseconds), floor_colour, 2);
    chart.dot(across(result.b), up(result.float_microseconds), float_colour, 2.5);
    chart.dot(across(result.b), up(result.microseconds), our_colour, 2.5);
  }
}

}  // namespace

void draw_chart(const std::string& path, const std::string& gpu, const suite_results& results) {
  drawing chart;
  chart.text(width / 2, 16, "Matrix-vector products on cold data, " + gpu, "middle");
  draw_dense(chart, 140, results.dense);
  draw_stencil(chart, 590, results.stencil);
  chart.save(path);
}

}  // namespace bench
