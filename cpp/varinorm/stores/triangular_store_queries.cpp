// What a triangular store says about its matrix, for many rows or for all of it.
#include <cmath>

#include "varinorm/base/pool.h"
#include "varinorm/kernels/product.h"
#include "varinorm/kernels/tile.h"
#include "varinorm/stores/triangular_store.h"

namespace varinorm {

using namespace simd;

// Calls use(first row, count, columns, room) on blocks of rows. Both matrices have a column for
// each row, padded with zeros.
template <class Scalar>
template <class Use>
void TriangularStoreOf<Scalar>::for_each_block(Index rows, const Use& use) const {
  // Near an even number of equal blocks, so that two threads finish together.
  const Index width = round_up(ceil_div(rows, 2 * ceil_div(rows, 2 * kMostUpdates)), kPadding);
  const Index blocks = ceil_div(rows, width);
  const auto task = [&](Index i) {
    const Index count = std::min(width, rows - i * width);
    Cells columns = Cells::Zero(factor_.size(), round_up(count, kPadding));
    Cells room(columns.rows(), columns.cols());
    use(i * width, count, columns, room);
  };
  if (factor_.size() * dimension_ * rows > 400'000) return parallel_for(blocks, task);
  for (Index i = 0; i < blocks; ++i) task(i);
}

template <class Scalar>
void TriangularStoreOf<Scalar>::solve_rows(MatrixSpan rows) {
  if (rows.rows() < kLeastBlock) return RowStore::solve_rows(rows);
  fold(pending_);
  for_each_block(rows.rows(), [&](Index first, Index count, Cells& columns, Cells& whitened) {
    set_columns(columns, rows.middleRows(first, count));
    for (Index part = 0; part < factor_.parts(); ++part) factor_.whiten(part, columns, whitened);
    for (Index j = 0; j < dimension_; ++j) whitened.row(j) *= factor_.rounded_diagonal(j);
    factor_.multiply_transposed(whitened, columns);
    transpose(rows.middleRows(first, count),
              columns.topLeftCorner(dimension_, count).template cast<double>());
  });
}

template <class Scalar>
void TriangularStoreOf<Scalar>::leverages(const Rows& rows, VectorSpan out) const {
  if (rows.count() < kLeastBlock) {
    Vector row(dimension_);
    solution_.resize(factor_.size());
    for (Index t = 0; t < rows.count(); ++t) {
      rows.copy(t, 1, row);
      out[t] = std::max(solve_padded(row, solution_.data()).current, 0.0);
    }
    return;
  }
  for_each_block(rows.count(), [&](Index first, Index count, Cells& columns, Cells& whitened) {
    Matrix copies(count, dimension_);
    Cells loads = Cells::Zero(round_up(pending_, kTileRows), columns.cols());
    for (Index t = 0; t < count; ++t) rows.copy(first + t, 1, copies.row(t).transpose());
    set_columns(columns, copies);
    for (Index part = 0; part < factor_.parts(); ++part) factor_.whiten(part, columns, whitened);
    add_thin_product(loads.data(), loads.rows(), loads.cols(), directions_.data(),
                     directions_.cols(), 1, columns.data(), dimension_);
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(columns.cols());
    for (Index j = 0; j < dimension_; ++j)
      sums += factor_.diagonal()[j] * whitened.row(j).template cast<double>().array().square();
    for (Index s = 0; s < pending_; ++s)
      sums -= gains_[s] * loads.row(s).template cast<double>().array().square();
    out.segment(first, count) = (sums.head(count) < 0).select(0, sums.head(count));  // keeps a NaN
  });
}

template <class Scalar>
void TriangularStoreOf<Scalar>::colour(MatrixSpan rows) {
  fold(pending_);
  const auto roots = factor_.diagonal().head(dimension_).cwiseSqrt();
  if (rows.rows() < kLeastBlock) {
    solution_.resize(factor_.size());
    for (auto row : rows.rowwise()) {
      row_.head(dimension_) = row.transpose().cwiseProduct(roots).template cast<Scalar>();
      factor_.multiply_transposed(row_.data(), solution_.data());
      row = solution_.head(dimension_).template cast<double>();
    }
    return;
  }
  const Eigen::Array<Scalar, Eigen::Dynamic, 1> scales = roots.template cast<Scalar>();
  for_each_block(rows.rows(), [&](Index first, Index count, Cells& columns, Cells& coloured) {
    set_columns(columns, rows.middleRows(first, count));
    columns.topRows(dimension_).array().colwise() *= scales;
    factor_.multiply_transposed(columns, coloured);
    transpose(rows.middleRows(first, count),
              coloured.topLeftCorner(dimension_, count).template cast<double>());
  });
}

// M = W^-1 (D^-1 + sum c_t f_t f_t') W'^-1
template <class Scalar>
void TriangularStoreOf<Scalar>::multiply(const VectorView& x, VectorSpan out) const {
  Vector z = Vector::Zero(factor_.size());
  z.head(dimension_) = x;
  factor_.solve_transposed_in_place(z);
  const auto pending = whitened_.leftCols(pending_).template cast<double>();
  const Vector loads = weights_.head(pending_).cwiseProduct(pending.transpose() * z);
  z.array() /= factor_.diagonal().array();
  z.noalias() += pending * loads;
  factor_.solve_in_place(z);
  out = z.head(dimension_);
}

template <class Scalar>
Matrix TriangularStoreOf<Scalar>::root(Vector& diagonal) const {
  diagonal.setZero(dimension_);
  Matrix rows(dimension_ + pending_, dimension_);
  parallel_for(rows.rows(), [&](Index t) {
    Vector z = Vector::Zero(factor_.size());
    if (t < dimension_) {
      z[t] = 1 / std::sqrt(factor_.diagonal()[t]);
    } else {
      z = std::sqrt(weights_[t - dimension_]) *
          whitened_.col(t - dimension_).template cast<double>();
    }
    factor_.solve_in_place(z);
    rows.row(t) = z.head(dimension_);
  });
  return rows;
}

template <class Scalar>
double TriangularStoreOf<Scalar>::log_determinant() const {
  double sum = -factor_.diagonal().head(dimension_).array().log().sum();
  for (Index t = 0; t < pending_; ++t) {
    if (weights_[t] != 0) sum += std::log(weights_[t] / gains_[t]);
  }
  return sum;
}

template <class Scalar>
Vector TriangularStoreOf<Scalar>::inverse_diagonal() const {
  return factor_.inverse_diagonal().head(dimension_) -
         directions_.topLeftCorner(pending_, dimension_)
                 .template cast<double>()
                 .cwiseAbs2()
                 .transpose() *
             gains_.head(pending_);
}

#define VARINORM_QUERIES(Store)                                       \
  template void Store::solve_rows(MatrixSpan);                        \
  template void Store::leverages(const Rows&, VectorSpan) const;      \
  template void Store::colour(MatrixSpan);                            \
  template void Store::multiply(const VectorView&, VectorSpan) const; \
  template Matrix Store::root(Vector&) const;                         \
  template double Store::log_determinant() const;                     \
  template Vector Store::inverse_diagonal() const;
VARINORM_QUERIES(TriangularStoreOf<double>)
VARINORM_QUERIES(TriangularStoreOf<float>)
#undef VARINORM_QUERIES

}  // namespace varinorm
