#include "varinorm/batch/temperature.h"

#include <cmath>

namespace varinorm {

// Newton's method on log(factor), inside a bracket.
double fit_inverse_temperature(const Matrix& scores, const Vector& offsets,
                               std::span<const Index> labels, const Vector& weights) {
  // As in Platt's scaling, labels are doubted a little, so that a sample without a mistake has an
  // optimum.
  const double doubt = 1 / (static_cast<double>(scores.rows()) + 2);
  double aim = 0;
  for (Index t = 0; t < scores.rows(); ++t)
    aim += weights[t] * ((1 - doubt) * scores(t, labels[t]) + doubt * scores.row(t).mean());

  double low = 0, high = std::log(1e6), at = std::log(8.0);
  Eigen::ArrayXd odds(scores.cols());
  for (int step = 0; step < 60; ++step) {
    const double factor = std::exp(at);
    double slope = -aim, curvature = 0;
    for (Index t = 0; t < scores.rows(); ++t) {
      const auto row = scores.row(t).transpose().array();
      odds = factor * row + offsets.array();
      odds = (odds - odds.maxCoeff()).max(-60.0).exp();
      const double total = odds.sum(), mean = (odds * row).sum() / total;
      slope += weights[t] * mean;
      curvature += weights[t] * (odds * (row - mean).square()).sum() / total;
    }
    (slope > 0 ? high : low) = at;
    const double move = std::clamp(-slope / (factor * curvature + 1e-300), -1.0, 1.0);
    if (std::abs(move) < 1e-6) return std::exp(at + move);
    if (high < 1e-6) return 1;
    at = std::max(at + move, 0.0);
    if (at < low || at > high) at = (low + high) / 2;
  }
  return std::exp(at);
}

}  // namespace varinorm
