#include "varinorm/norms/metric.h"

#include "varinorm/kernels/dense.h"

namespace varinorm {

double Metric::squared(const VectorView& x) const {
  Vector image(dimension());
  multiply(x, image);
  return x.dot(image);
}

Matrix Metric::dense() const {
  Matrix matrix(dimension(), dimension());
  for (Index i = 0; i < dimension(); ++i) {
    multiply(Vector::Unit(dimension(), i), matrix.row(i).transpose());
  }
  return (matrix + matrix.transpose()) / 2;
}

Vector Metric::map_spectrum(const VectorView& v, const SpectralChange& change) const {
  Vector coordinates = v;
  if (const auto values = diagonal()) {
    change(*values, coordinates);
    return coordinates;
  }
  const Eigenpairs pairs = eigh(dense());
  coordinates = pairs.vectors * v;
  change(pairs.values, coordinates);
  return pairs.vectors.transpose() * coordinates;
}

}  // namespace varinorm
