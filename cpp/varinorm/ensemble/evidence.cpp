#include "varinorm/ensemble/evidence.h"

#include <cmath>
#include <vector>

namespace varinorm {
namespace {

constexpr Index kMostSteps = 24;

// A direction that only the ridge holds has an eigenvalue near 1, so each step magnifies it beside
// the others. Once the product of the couplings is this small, none is left to find.
constexpr double kLeastHidden = 1e-11;

// Twice the logarithm of the Bayes factor that counts as clear. A small change needs more for each
// entry, to be worth its O(d^3).
constexpr double kClearEvidence = 10, kSmallChange = 4;
constexpr double kClearRise = 64, kWidestChange = 0x1p40;

// B in the Krylov basis of u, which is tridiagonal.
class Quadrature {
 public:
  Quadrature(const Preconditioner& matrix, const Vector& part, const Matrix& points) {
    const Vector root = part.cwiseSqrt();
    Matrix next = points * root.asDiagonal();
    Eigen::Map<Vector> flat(next.data(), next.size());
    Matrix basis(kMostSteps, next.size());
    double hidden = 1, length = flat.norm();
    size_ = length * length;
    for (Index step = 0; step < kMostSteps && length > 0 && hidden > kLeastHidden; ++step) {
      basis.row(step) = flat /= length;
      for (Index k = 0; k < next.rows(); ++k) {
        auto row = next.row(k).transpose();
        row.array() *= root.array();
        matrix.solve(row, row);
        row.array() *= root.array();
      }
      diagonal_.push_back(basis.row(step).dot(flat));
      const auto earlier = basis.topRows(step + 1);
      for (int pass = 0; pass < 2; ++pass) flat -= earlier.transpose() * (earlier * flat);
      hidden *= length = flat.norm();
      below_.push_back(length);
    }
  }

  double size() const { return size_; }  // |u|^2

  // t u'(I - t B)^-1 u, as a continued fraction. Not finite where rounding has made that singular.
  double fall(double t) const {
    double pivot = INFINITY;
    for (auto i = std::ssize(diagonal_) - 1; i >= 0; --i) {
      pivot = 1 - t * diagonal_[i] - t * t * below_[i] * below_[i] / pivot;
      if (!(pivot > 0)) return NAN;
    }
    return t * size_ / pivot;
  }

 private:
  double size_;
  std::vector<double> diagonal_, below_;
};

}  // namespace

Likeliest likeliest_factor(const Preconditioner& matrix, const Vector& part, const Matrix& points,
                           const Fit& fit, const Factors& factors) {
  const auto entries = static_cast<double>((part.array() > 0).count());
  if (entries == 0) return {};
  const Quadrature quadrature(matrix, part, points);
  const double held = std::clamp(part.dot(matrix.inverse_diagonal()) / entries, 0.0, 1.0);

  double best = 1, best_evidence = 0, forgone = 0, deep_evidence = kClearEvidence;
  for (double factor = 1 / kWidestChange; factor <= kWidestChange; factor *= 2) {
    if (factor < factors.least || factor > factors.most) continue;
    const double fall = quadrature.fall(1 - factor);
    // Rounding limits how much of J can be seen to go.
    const double gain =
        fit.rows > 0 ? -fit.rows * std::log(std::max(1 - fall / fit.squares, 1e-12)) : fall;
    const double evidence =
        fit.share * gain - fit.outputs * entries * std::log(held + (1 - held) / factor);
    if (factor < std::min(factors.resolved, 1.0)) {
      if (evidence > deep_evidence)
        forgone = fall - quadrature.fall(1 - std::min(factors.resolved, 1.0));
      deep_evidence = std::max(deep_evidence, evidence);
      continue;
    }
    const bool small = std::max(factor, 1 / factor) <= kSmallChange;
    if (evidence > std::max(best_evidence, kClearEvidence + small * entries / kSmallChange)) {
      best = factor;
      best_evidence = evidence;
    }
  }
  if (!uses(Heuristic::ridge_return) || best != 1 || fit.rows == 0 || factors.first <= 1)
    return {best, deep_evidence > best_evidence ? forgone : 0};

  // The bound is weak for raising a ridge that repeated columns lean on. Once the noise has grown,
  // MacKay's fixed point, e = (free directions) noise / |u|^2, leads back towards the first ridges.
  const double fixed_point =
      fit.outputs * entries * (1 - held) * fit.squares / (fit.share * fit.rows) / quadrature.size();
  if (!(fixed_point > kClearRise)) return {1, forgone};
  return {std::min(std::exp2(std::floor(std::log2(fixed_point))), factors.first)};
}

}  // namespace varinorm
