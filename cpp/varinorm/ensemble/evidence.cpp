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
  Quadrature(const Preconditioner& matrix, const Vector& part, const Matrix& points)
      : root_(part.cwiseSqrt()), basis_(kMostSteps, points.size()) {
    Matrix next = points * root_.asDiagonal();
    Eigen::Map<Vector> flat(next.data(), next.size());
    double hidden = 1, length = flat.norm();
    size_ = length * length;
    for (Index step = 0; step < kMostSteps && length > 0 && hidden > kLeastHidden; ++step) {
      basis_.row(step) = flat /= length;
      for (Index k = 0; k < next.rows(); ++k) {
        auto row = next.row(k).transpose();
        row.array() *= root_.array();
        matrix.solve(row, row);
        row.array() *= root_.array();
      }
      diagonal_.push_back(basis_.row(step).dot(flat));
      const auto earlier = basis_.topRows(step + 1);
      for (int pass = 0; pass < 2; ++pass) flat -= earlier.transpose() * (earlier * flat);
      hidden *= length = flat.norm();
      below_.push_back(length);
    }
  }

  double size() const { return size_; }  // |u|^2

  // (I - t B)^-1 u / |u|, in that basis. Not finite where rounding has made that singular.
  Vector solve(double t) const {
    const auto steps = std::ssize(diagonal_);
    Vector y(steps);
    double pivot = INFINITY;
    for (auto i = steps - 1; i >= 0; --i) {
      y[i] = pivot = 1 - t * diagonal_[i] - t * t * below_[i] * below_[i] / pivot;
      if (!(pivot > 0)) return y.setConstant(NAN);
    }
    for (Index i = 0; i < steps; ++i) y[i] = (i > 0 ? t * below_[i - 1] * y[i - 1] : 1) / y[i];
    return y;
  }

  // t u'(I - t B)^-1 u
  double fall(double t) const { return size_ > 0 ? t * size_ * solve(t)[0] : 0; }

  // The points that have these coordinates in that basis.
  Matrix points(const Vector& y) const {
    const Vector flat = std::sqrt(size_) * (basis_.topRows(y.size()).transpose() * y);
    const Vector inverse_root = (root_.array() > 0).select(root_.cwiseInverse(), 0);
    return Eigen::Map<const Matrix>(flat.data(), flat.size() / root_.size(), root_.size()) *
           inverse_root.asDiagonal();
  }

 private:
  Vector root_;
  Matrix basis_;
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

  const double resolved = std::min(factors.resolved, 1.0);
  double best_evidence = 0, deepest = 0;
  Likeliest best;
  for (double factor = 1 / kWidestChange; factor <= kWidestChange; factor *= 2) {
    if (factor < factors.least || factor > factors.most) continue;
    const double fall = quadrature.fall(1 - factor);
    if (deepest == 0 && fall > 0) deepest = factor;
    if (factor < resolved) continue;
    // Rounding limits how much of J can be seen to go.
    const double gain =
        fit.rows > 0 ? -fit.rows * std::log(std::max(1 - fall / fit.squares, 1e-12)) : fall;
    const double evidence =
        fit.share * gain - fit.outputs * entries * std::log(held + (1 - held) / factor);
    const bool small = std::max(factor, 1 / factor) <= kSmallChange;
    if (evidence > std::max(best_evidence, kClearEvidence + small * entries / kSmallChange)) {
      best.factor = factor;
      best_evidence = evidence;
    }
  }
  if (deepest > 0 && factors.least < resolved) {
    const double floor = std::max(resolved, 2 * deepest);
    const Vector at_floor = quadrature.solve(1 - floor);
    const Vector move = quadrature.solve(1 - deepest) - at_floor;
    best.beyond = quadrature.points(move);
    best.slope = floor * quadrature.size() * move.dot(at_floor);
  }
  if (!uses(Heuristic::ridge_return) || best.factor != 1 || fit.rows == 0 || factors.first <= 1)
    return best;

  // The bound is weak for raising a ridge that repeated columns lean on. Once the noise has grown,
  // MacKay's fixed point, e = (free directions) noise / |u|^2, leads back towards the first ridges.
  const double fixed_point =
      fit.outputs * entries * (1 - held) * fit.squares / (fit.share * fit.rows) / quadrature.size();
  if (fixed_point > kClearRise)
    best.factor = std::min(std::exp2(std::floor(std::log2(fixed_point))), factors.first);
  return best;
}

}  // namespace varinorm
