#include "varinorm/stores/shifted_sketch.h"

#include <cmath>
#include <limits>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/dense.h"
#include "varinorm/kernels/product.h"
#include "varinorm/stores/frequent_directions.h"

namespace varinorm {

ShiftedSketch::ShiftedSketch(Index dimension, Index sketch, double ridge, Power power)
    : ShiftedStore(dimension, ridge, power, false), sketch_(std::min(sketch, dimension)) {
  const auto rows = 2 * static_cast<double>(sketch_);
  require_memory(rows * (static_cast<double>(dimension) + 20 * rows), dimension,
                 "pass a smaller sketch=");
  gram_.setZero(2 * sketch_, 2 * sketch_);
  reserve_rows(2 * sketch_);
}

void ShiftedSketch::load_rows(const Rows& offered, double scale) {
  const Index count = offered.count(), total = pending_ + count;
  MatrixSpan added = rows(pending_, count);
  const auto copy = [&](Index b) { offered.copy(b, scale, added.row(b).transpose()); };
  if (dimension_ >= 4096) {
    parallel_for(count, copy);
  } else {
    for (Index b = 0; b < count; ++b) copy(b);
  }
  if (count < 3) {
    for (Index t = pending_; t < total; ++t) {
      multiply_rows(gram_.row(t).head(t + 1).transpose(), rows(0, t + 1), rows(t, 1).transpose());
    }
  } else {
    Matrix products = Matrix::Zero(total, count);
    add_product(products, rows(0, total), added.transpose());
    gram_.block(pending_, 0, count, total) = products.transpose();
  }
}

void ShiftedSketch::couple(Index first, Index count, MatrixSpan out) {
  const Index poles = resolvents_.size();
  for (Index b = 0; b < count; ++b) {
    for (Index s = 0; s <= first + b; ++s) {
      out.row(s).segment(b * poles, poles) = gram_(first + b, s) * resolvents_;
    }
  }
}

void ShiftedSketch::project(const VectorView& x, Index first, MatrixSpan out) const {
  Vector loads(out.rows());
  multiply_rows(loads, rows(first, out.rows()), x);
  out.noalias() = loads * resolvents_.transpose();
}

Vector ShiftedSketch::combine(const VectorView& x, double scale, const Matrix& c) const {
  const Vector shares = weights_.cwiseProduct(resolvents_);
  Vector sum = scale * shares.sum() * x;
  add_rows(sum, rows(0, c.rows()), -(c * shares));
  return sum;
}

// A is diagonal on the right singular vectors of U, and on what is left of v outside them.
Vector ShiftedSketch::map_spectrum(const VectorView& v, const SpectralChange& change) {
  prepare();
  Matrix singular(0, pending_);  // its rows times U are the singular vectors
  Vector eigenvalues = Vector::Constant(1, lowest());
  if (pending_ > 0) {
    const Eigenpairs pairs = eigh(gram_.topLeftCorner(pending_, pending_));
    const double noise = 16 * pending_ * std::numeric_limits<double>::epsilon() * mass_;
    const Index rank = (pairs.values.array() > noise).count();
    const Vector squares = pairs.values.tail(rank);
    singular = squares.cwiseSqrt().cwiseInverse().asDiagonal() * pairs.vectors.bottomRows(rank);
    eigenvalues.conservativeResize(rank + 1);
    eigenvalues.tail(rank) = lowest() + squares.array();
  }
  const Index rank = singular.rows();
  Vector loads(pending_), coordinates(rank + 1), rest = v;
  multiply_rows(loads, rows(0, pending_), v);
  coordinates.tail(rank) = singular * loads;
  add_rows(rest, rows(0, pending_), -(singular.transpose() * coordinates.tail(rank)));
  const double rest_length = coordinates[0] = rest.stableNorm();

  change(eigenvalues, coordinates);
  rest *= rest_length > 0 ? coordinates[0] / rest_length : 0;
  add_rows(rest, rows(0, pending_), singular.transpose() * coordinates.tail(rank));
  return rest;
}

Matrix ShiftedSketch::dense() {
  prepare();
  require_memory(std::pow(static_cast<double>(dimension_), 2), dimension_, "use a Ball");
  Matrix matrix = lowest() * Matrix::Identity(dimension_, dimension_);
  add_product(matrix, rows(0, pending_).transpose(), rows(0, pending_));
  return matrix;
}

void ShiftedSketch::compress() {
  if (pending_ < 2 * sketch_) return;
  dropped_ += shrink_sketch(rows(0, pending_), gram_);
  pending_ = sketch_;
  mass_ = gram_.trace();
}

void ShiftedSketch::scale_matrix(double factor) {
  gram_ *= factor;
  dropped_ *= factor;
}

void ShiftedSketch::transfer_matrix(const Archive& archive) {
  archive.field("dropped", dropped_);
  archive.block("gram", gram_.topLeftCorner(pending_, pending_));
}

}  // namespace varinorm
