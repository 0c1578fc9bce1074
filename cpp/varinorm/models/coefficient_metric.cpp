#include "varinorm/models/coefficient_metric.h"

#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

constexpr Index kKrylovSize = 64;

}  // namespace

CoefficientMetric::CoefficientMetric(const Metric& metric, Vector units)
    : metric_(metric),
      units_(std::move(units)),
      padded_(metric.dimension()),
      image_(padded_.size()) {}

void CoefficientMetric::multiply(const VectorView& x, VectorSpan out) const {
  padded_ << 0, x.cwiseQuotient(units_);
  metric_.multiply(padded_, image_);
  const Vector& first = first_column();
  out = (image_ - image_[0] / first[0] * first).tail(dimension()).cwiseQuotient(units_);
}

void CoefficientMetric::solve(const VectorView& b, VectorSpan out) const {
  padded_ << 0, b.cwiseProduct(units_);
  metric_.solve(padded_, image_);
  out = image_.tail(dimension()).cwiseProduct(units_);
}

std::optional<Vector> CoefficientMetric::diagonal() const {
  const std::optional<Vector> whole = metric_.diagonal();
  if (!whole) return std::nullopt;
  return whole->tail(dimension()).cwiseQuotient(units_.cwiseAbs2());
}

const Vector& CoefficientMetric::first_column() const {
  if (first_column_.size() == 0) {
    first_column_.resize(padded_.size());
    metric_.multiply(Vector::Unit(padded_.size(), 0), first_column_);
  }
  return first_column_;
}

// Ritz pairs in the span of v, M v, M^-1 v, M^2 v, ..., which nearly holds (M + mu I)^-1 v for
// every mu (Druskin and Knizhnerman's extended Krylov space).
Vector CoefficientMetric::map_spectrum(const VectorView& v, const SpectralChange& change) const {
  if (!compact() || dimension() <= kKrylovSize) return Metric::map_spectrum(v, change);
  Matrix basis(kKrylovSize, dimension()), images(kKrylovSize, dimension());
  Vector next = v;
  Index size = 0;
  while (size < kKrylovSize) {
    const auto earlier = basis.topRows(size);
    const double length = next.norm();
    for (int pass = 0; pass < 2; ++pass) next -= earlier.transpose() * (earlier * next);
    if (!(next.norm() > 1e-12 * length)) break;
    basis.row(size) = next.normalized();
    multiply(basis.row(size).transpose(), images.row(size).transpose());
    const Index source = std::max<Index>(size++ - 1, 0);
    if (size % 2 == 0) {
      solve(basis.row(source).transpose(), next);
    } else {
      next = images.row(source);
    }
  }
  Matrix reduced = Matrix::Zero(size, size);
  add_product(reduced, basis.topRows(size), images.topRows(size).transpose());
  const Eigenpairs pairs = eigh(reduced);
  Vector coordinates = pairs.vectors * (basis.topRows(size) * v);
  change(pairs.values, coordinates);
  return basis.topRows(size).transpose() * (pairs.vectors.transpose() * coordinates);
}

}  // namespace varinorm
