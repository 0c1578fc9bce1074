#include "varinorm/stores/sketch_store.h"

#include <cmath>

#include "varinorm/base/memory.h"
#include "varinorm/kernels/product.h"
#include "varinorm/stores/frequent_directions.h"

namespace varinorm {

constexpr Index kColumns = 4096;  // of B at a time, so that scratch stays small

SketchStore::SketchStore(Index dimension, Index sketch, double ridge) : sketch_(sketch) {
  grow(dimension, ridge);
  products_.setZero(2 * sketch, 2 * sketch);
  factor_ = products_;
  reserve_rows(capacity());
}

void SketchStore::grow(Index dimension, double ridge) {
  if (dimension > rows_.cols() || rows_.rows() == 0) {
    const auto sketch = static_cast<double>(sketch_);
    require_memory(3 * sketch * (static_cast<double>(dimension) + 8 * sketch), dimension,
                   "pass a smaller sketch=");
    const Index width = round_up(dimension, 16) + 8;  // rows must not share cache sets
    rows_.conservativeResizeLike(Matrix::Zero(2 * sketch_, width));
    directions_.resize(0, width);
  }
  inverse_ridge_.conservativeResizeLike(Vector::Constant(dimension, 1 / ridge));
}

void SketchStore::reset(double ridge) {
  inverse_ridge_.setConstant(1 / ridge);
  size_ = 0;
}

Index SketchStore::rows_taken(Index offered) const {
  const Index count = std::min({offered, capacity(), 2 * sketch_ - size_});
  return count < 4 ? 1 : count;
}

Index SketchStore::open(const MatrixView& offered) {
  if (size_ == 2 * sketch_) shrink();  // the last one was interrupted
  const Index count = rows_taken(offered.rows()), total = size_ + count, d = dimension();
  if (directions_.rows() < count) directions_.resize(count, rows_.cols());
  rows_.block(size_, 0, count, d) = offered.topRows(count);
  auto scaled = directions_.topLeftCorner(count, d);
  scaled = offered.topRows(count) * inverse_ridge_.asDiagonal();

  auto products = products_.block(size_, 0, count, total);
  if (count == 1) {
    multiply_rows(products.row(0).transpose(), rows_.topLeftCorner(total, d),
                  scaled.row(0).transpose());
  } else {
    Matrix columns = Matrix::Zero(total, count);
    add_product(columns, rows_.topLeftCorner(total, d), scaled.transpose());
    products = columns.transpose();
  }
  whitened_ = lower().solve(products.leftCols(size_).transpose());
  gram_.topLeftCorner(count, count) = products.rightCols(count);
  add_product(gram_.topLeftCorner(count, count), whitened_.transpose(), whitened_, -1);
  start_block(0, 0, count, 0);
  return count;
}

MatrixView SketchStore::close(Index count) {
  const Index first = size_, total = size_ + count, d = dimension();
  // F p_t as a combination of the rows of B and of the block.
  Matrix mix(count, total);
  mix.leftCols(first) = -lower().transpose().solve(whitened_.leftCols(count)).transpose();
  mix.rightCols(count).setIdentity();
  for (Index t = 1; t < count; ++t) {
    for (Index s = 0; s < t; ++s) mix.row(t) -= gains_[s] * gram_(s, t) * mix.row(s);
  }
  auto directions = directions_.topLeftCorner(count, d);
  directions.setZero();
  if (count == 1) {
    add_rows(directions.row(0).transpose(), rows_.topLeftCorner(total, d), mix.row(0).transpose());
  } else {
    add_product(directions, mix, rows_.topLeftCorner(total, d));
  }
  directions.array().rowwise() *= inverse_ridge_.transpose().array();

  // Rows of weight 0 take no room.
  for (Index t = 0; t < count; ++t) {
    if (weights_[t] == 0) continue;
    const double root = std::sqrt(weights_[t]);
    rows_.row(size_).head(d) = root * rows_.row(first + t).head(d);
    products_.row(size_).head(first) = root * products_.row(first + t).head(first);
    for (Index s = 0, column = first; s <= t; ++s) {
      if (weights_[s] == 0) continue;
      products_(size_, column++) = root * std::sqrt(weights_[s]) * products_(first + t, first + s);
    }
    ++size_;
  }
  factorise_from(first);
  reshaped_ = size_ == 2 * sketch_;
  if (reshaped_) shrink();
  return directions;
}

void SketchStore::shrink() {
  const double delta = shrink_sketch(rows_.leftCols(dimension()), products_);
  size_ = sketch_;
  inverse_ridge_ /= 1 + delta;
  products_ /= 1 + delta;
  factorise_from(0);
}

void SketchStore::factorise_from(Index first) {
  for (Index t = first; t < size_; ++t) {
    auto row = factor_.row(t).head(t);
    row = products_.row(t).head(t);
    factor_.topLeftCorner(t, t).triangularView<Eigen::Lower>().solveInPlace(row.transpose());
    factor_(t, t) = std::sqrt(1 + std::max(0.0, products_(t, t) - row.squaredNorm()));
  }
}

void SketchStore::solve(const VectorView& b, VectorSpan out) const {
  Vector loads(size_), rest = b;
  multiply_rows(loads, rows(), b.cwiseProduct(inverse_ridge_));
  lower().solveInPlace(loads);
  lower().transpose().solveInPlace(loads);
  add_rows(rest, rows(), -loads);
  out = rest.cwiseProduct(inverse_ridge_);
}

void SketchStore::multiply(const VectorView& x, VectorSpan out) const {
  Vector loads(size_);
  multiply_rows(loads, rows(), x);
  out = x.cwiseQuotient(inverse_ridge_);
  add_rows(out, rows(), loads);
}

Matrix SketchStore::root(Vector& diagonal) const {
  diagonal = inverse_ridge_.cwiseInverse();
  return rows();
}

void SketchStore::add_to_diagonal(const VectorView& increments) {
  auto products = products_.topLeftCorner(size_, size_);
  // Subtracting a column's share is exact enough unless its ridge leaps; then all is summed afresh.
  bool afresh = (increments.array() != 0).count() > dimension() / 8;
  for (Index i = 0; i < dimension(); ++i) {
    if (increments[i] == 0) continue;
    const double before = inverse_ridge_[i];
    inverse_ridge_[i] /= std::max(1 + increments[i] * before, kLeastRemainder);
    if (afresh) continue;
    const Vector column = rows_.col(i).head(size_);
    afresh = before > 1e3 * inverse_ridge_[i] && !column.isZero(0);
    products.noalias() += (inverse_ridge_[i] - before) * column * column.transpose();
  }
  if (afresh) {
    products.setZero();
    for (Index left = 0; left < dimension(); left += kColumns) {
      const Index width = std::min(kColumns, dimension() - left);
      const auto columns = rows_.block(0, left, size_, width);
      const Matrix scaled = columns * inverse_ridge_.segment(left, width).asDiagonal();
      add_product(products, columns, scaled.transpose());
    }
  }
  factorise_from(0);
}

Vector SketchStore::inverse_diagonal() const {
  const Matrix whitener = lower().solve(Matrix::Identity(size_, size_));
  Vector squares(dimension());
  for (Index left = 0; left < dimension(); left += kColumns) {
    const Index width = std::min(kColumns, dimension() - left);
    Matrix whitened = Matrix::Zero(size_, width);
    add_product(whitened, whitener, rows_.block(0, left, size_, width));
    squares.segment(left, width) = whitened.colwise().squaredNorm();
  }
  return inverse_ridge_.array() * (1 - inverse_ridge_.array() * squares.array());
}

void SketchStore::rescale(Index coordinate, double ratio) {
  inverse_ridge_[coordinate] *= ratio * ratio;
  rows_.col(coordinate).head(size_) /= ratio;
}

void SketchStore::scale(double factor) {
  inverse_ridge_ /= factor;
  rows_.topRows(size_) *= std::sqrt(factor);
}

void SketchStore::transfer(const Archive& archive) {
  archive.field("size", size_, 2 * sketch_);
  archive.field("inverse_ridge", inverse_ridge_);
  archive.block("rows", rows_.topLeftCorner(size_, dimension()));
  archive.block("products", products_.topLeftCorner(size_, size_));
  archive.block("factor", factor_.topLeftCorner(size_, size_));
}

}  // namespace varinorm
