#include "varinorm/norms/fixed_metric.h"

#include <stdexcept>

#include "varinorm/kernels/growing_cholesky.h"
#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

constexpr const char* kIndefinite = "metric must be positive definite, and is not";

class DenseMetric final : public Metric {
 public:
  explicit DenseMetric(Matrix matrix) : matrix_(std::move(matrix)) {
    if (!factor_.assign(dimension(), matrix_)) throw std::invalid_argument(kIndefinite);
  }

  Index dimension() const override { return matrix_.rows(); }
  void multiply(const VectorView& x, VectorSpan out) const override {
    multiply_rows(out, matrix_, x);
  }
  void solve(const VectorView& b, VectorSpan out) const override {
    out = b;
    factor_.whiten(out);
    factor_.unwhiten(out);
  }
  bool learns_by_rank_one() const override { return true; }  // it never learns
  Matrix dense() const override { return matrix_; }
  Vector map_spectrum(const VectorView& v, const SpectralChange& change) const override {
    if (!spectrum_) spectrum_ = eigh(matrix_);
    Vector coordinates = spectrum_->vectors * v;
    change(spectrum_->values, coordinates);
    return spectrum_->vectors.transpose() * coordinates;
  }

 private:
  Matrix matrix_;
  GrowingCholesky factor_;
  mutable std::optional<Eigenpairs> spectrum_;
};

}  // namespace

std::unique_ptr<Metric> fixed_metric(Matrix matrix, Index dimension) {
  if (matrix.rows() != dimension || matrix.cols() != dimension) {
    throw std::invalid_argument(message("metric must be ", dimension, " by ", dimension, ", got ",
                                        matrix.rows(), " by ", matrix.cols()));
  }
  if (!matrix.allFinite()) throw std::invalid_argument("metric has a NaN or an infinity");
  if (!(matrix.diagonal().minCoeff() > 0)) throw std::invalid_argument(kIndefinite);
  matrix *= std::ldexp(1.0, -std::max(std::ilogb(matrix.diagonal().maxCoeff()), -1000));
  if (matrix.isDiagonal(0)) return std::make_unique<DiagonalMetric>(matrix.diagonal());

  constexpr double kAsymmetry = 1e-6;  // allows for a matrix computed in float32
  for (Index i = 0; i < dimension; ++i) {
    for (Index j = 0; j < i; ++j) {
      if (std::abs(matrix(i, j) - matrix(j, i)) > kAsymmetry) {
        throw std::invalid_argument(
            message("metric must be symmetric, but differs at (", i, ", ", j, ") and its mirror"));
      }
      matrix(i, j) = matrix(j, i) = (matrix(i, j) + matrix(j, i)) / 2;
    }
  }
  return std::make_unique<DenseMetric>(std::move(matrix));
}

}  // namespace varinorm
