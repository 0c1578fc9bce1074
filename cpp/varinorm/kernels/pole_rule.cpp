// shift_j = sc(u_j)^2 and weight_j = (2 / pi) sc'(u_j) du, at the midpoints of [0, K]. Jacobi's sc
// comes from theta series in the nome q of the complementary modulus, which is tiny for a wide
// range: they need a few terms, and never form 1 - 1 / range.
#include "varinorm/kernels/pole_rule.h"

#include <cmath>
#include <numbers>

namespace varinorm {
namespace {

// The step in v = pi u / 2K'. The error is 4 exp(-pi^2 / step).
constexpr double kStep = 0.379;
constexpr int kTerms = 4;

}  // namespace

double poles_for_range(double range) { return std::log(16 * range + 9) / (2 * kStep); }

PoleRule pole_rule(Index count) {
  const double log_nome = -2 * kStep * static_cast<double>(count);
  double theta2 = 0, theta3 = 0;
  for (int n = -kTerms; n < kTerms; ++n) {
    theta2 += std::exp(log_nome * (n + 0.5) * (n + 0.5));
    theta3 += std::exp(log_nome * n * n);
  }
  PoleRule rule{Vector(count), Vector(count), std::pow(theta3 / theta2, 4)};
  for (Index j = 0; j < count; ++j) {
    const double v = (static_cast<double>(j) + 0.5) * kStep;
    double top = 0, top_slope = 0, bottom = 0, bottom_slope = 0;  // theta_1(iv) / i and theta_4(iv)
    for (int n = -kTerms; n < kTerms; ++n) {
      const double sign = n % 2 ? -1 : 1;
      const double odd = sign * std::exp(log_nome * (n + 0.5) * (n + 0.5) + (2 * n + 1) * v);
      const double even = sign * std::exp(log_nome * n * n + 2 * n * v);
      top += odd;
      top_slope += (2 * n + 1) * odd;
      bottom += even;
      bottom_slope += 2 * n * even;
    }
    const double sc = theta3 / theta2 * top / bottom;
    rule.shifts[j] = sc * sc;
    rule.weights[j] = 2 / std::numbers::pi * kStep * sc * (top_slope / top - bottom_slope / bottom);
  }
  return rule;
}

}  // namespace varinorm
