// Functions of A on one vector x, in the rational Krylov space of the store's poles. One pass over
// the poles solves every (A + s) y = x, s >= 0, to about 1e-5. All those residuals are parallel,
// so a second pass from the residual squares the error.
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "varinorm/kernels/product.h"
#include "varinorm/stores/spectral_store.h"

namespace varinorm {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr double kTolerance = 1e-9;
constexpr int kMostPasses = 5;

// Appends what is new in `candidate` to the first `size` rows, which are orthonormal. The
// candidates are nearly dependent, so Gram-Schmidt repeats until it stops cancelling.
void orthonormalise(Vector candidate, Matrix& basis, Index& size) {
  if (size == basis.cols()) return;
  const double original = candidate.norm();
  for (double length = original; length > 16 * kEpsilon * original;) {
    const Vector loads = basis.topRows(size) * candidate;
    candidate.noalias() -= basis.topRows(size).transpose() * loads;
    const double before = std::exchange(length, candidate.norm());
    if (length > before / 2) {
      basis.row(size++) = candidate / length;
      return;
    }
  }
}

}  // namespace

Vector SpectralStore::map_spectrum(const VectorView& v, const SpectralChange& change) {
  prepare();
  const double length = v.stableNorm();
  const Vector x = to_basis(v / length);
  if (!(x.norm() > 0.5 && x.norm() < 2))
    throw std::runtime_error("the projection's numbers overflowed");
  const Index poles = shifts_.size();
  Matrix space(0, dimension_), loads(pending_, 0);  // V, and U V'
  Index size = 0;
  Vector residual = x;

  for (int pass = 0; pass < kMostPasses; ++pass) {
    const Index known = size;
    space.conservativeResize(size + poles + 2, dimension_);
    orthonormalise(residual, space, size);
    if (pass == 0) orthonormalise(multiply(x), space, size);
    Matrix coefficients = whiten(residual);
    factors_.solve_transposed_in_place(coefficients);
    const Matrix solutions = resolvents(residual, 1, coefficients);
    for (Index j = 0; j < poles; ++j) orthonormalise(solutions.col(j), space, size);

    const auto basis = space.topRows(size);
    loads.conservativeResizeLike(Matrix::Zero(pending_, size));
    add_product(loads.rightCols(size - known), rows(0, pending_),
                basis.bottomRows(size - known).transpose());
    Matrix compressed = Matrix::Zero(size, size);  // V A V'
    const Matrix weighted = basis * basis_.values.asDiagonal();
    add_product(compressed, weighted, basis.transpose());
    add_product(compressed, loads.transpose(), loads);
    Eigenpairs ritz = eigh(compressed);
    ritz.values = ritz.values.cwiseMax(lowest());

    Vector coordinates = ritz.vectors.col(0);  // x is the first row of V
    const Vector solution = ritz.vectors.transpose() * coordinates.cwiseQuotient(ritz.values);
    residual = x - weighted.transpose() * solution;
    add_rows(residual, rows(0, pending_), -(loads * solution));
    const double rounding = 64 * kEpsilon * (highest() + mass_) * solution.norm();
    if (size == dimension_ || residual.norm() <= kTolerance + rounding) {
      coordinates *= length;
      change(ritz.values, coordinates);
      return from_basis(basis.transpose() * (ritz.vectors.transpose() * coordinates));
    }
    if (!residual.allFinite()) break;
    residual.normalize();
  }
  throw std::runtime_error("the projection did not converge: the metric is too ill-conditioned");
}

}  // namespace varinorm
