#include "varinorm/stores/triangular_store.h"

#include <cmath>
#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/product.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

using namespace simd;

// Fewer rows are quicker one by one, since a block ends with a pass that writes the factor.
constexpr Index kLeastBlock = 6;

// A single row pays for a second thread only from this size on.
constexpr Index kThreadedRowsFrom = kLanes == 8 ? 320 : 256;

// out = -sum gain_t (p_t . x) p_t, four rows at a time while they are in cache.
void correct(const Matrix& directions, Index count, const double* gains, const double* x,
             Index size, double* out) {
  std::fill_n(out, size, 0.0);
  const Index stride = directions.cols();
  for (Index t = 0; t < count; t += 4) {
    with_constant<4>(count - t, [&](auto rows) {
      const double* p = &directions(t, 0);
      Pack sums[rows()];
      unroll<rows()>([&](int r) { sums[r] = splat(0); });
      for (Index i = 0; i < size; i += kLanes) {
        unroll<rows()>(
            [&](int r) { sums[r] = fma(load(p + r * stride + i), load(x + i), sums[r]); });
      }
      unroll<rows()>([&](int r) { sums[r] = splat(-gains[t + r] * sum(sums[r])); });
      for (Index i = 0; i < size; i += kLanes) {
        Pack total = load(out + i);
        unroll<rows()>([&](int r) { total = fma(load(p + r * stride + i), sums[r], total); });
        store(out + i, total);
      }
    });
  }
}

}  // namespace

TriangularStore::TriangularStore(Index dimension, double ridge) { grow(dimension, ridge); }

// The O(capacity * d) work on each row must stay small beside its d^2.
Index TriangularStore::capacity_for(Index dimension) {
  return dimension <= kNarrow ? 16 : dimension <= 768 ? 24 : InverseFactor::kMostUpdates;
}

void TriangularStore::grow(Index dimension, double ridge) {
  const Index size = round_up(dimension, kLine);
  if (size > factor_.size() || capacity_ != capacity_for(dimension)) {
    const Index capacity = capacity_for(dimension);
    require_memory(InverseFactor::doubles_for(size) + 8.0 * capacity * size, dimension);
    factor_.grow(size);
    capacity_ = capacity;
    reserve_rows(capacity);
    // The spare line takes a block's padding, and keeps rows from sharing cache sets.
    whitened_.conservativeResizeLike(Matrix::Zero(size, capacity + kLine));
    directions_.conservativeResizeLike(Matrix::Zero(capacity, size + kLine));
    columns_.setZero(size, capacity);
    scaled_.setZero(size, capacity);
    partial_grams_.setZero(factor_.parts() * capacity, capacity);
    row_.setZero(size);
    whitened_row_.setZero(size);
    partial_sums_.setZero(factor_.parts(), size + kLine);
  }
  factor_.diagonal().segment(dimension_, dimension - dimension_).setConstant(1 / ridge);
  dimension_ = dimension;
}

void TriangularStore::reset(double ridge) { reset(Vector::Constant(dimension_, ridge)); }

void TriangularStore::reset(const VectorView& diagonal) {
  factor_.set_identity();
  factor_.diagonal().head(dimension_) = diagonal.cwiseInverse();
  pending_ = 0;
}

void TriangularStore::assign(const Cholesky& matrix) {
  factor_.assign(matrix);
  pending_ = 0;
}

Index TriangularStore::rows_taken(Index offered) const {
  // Until the first fold a row costs O(d), and the diagonal is cheap to raise.
  const Index count = std::min(offered, capacity_ - pending_);
  return factor_.is_identity() || count < kLeastBlock ? 1 : count;
}

TriangularStore::Leverages TriangularStore::solve_padded(const VectorView& b, double* out) const {
  const Index size = factor_.size(), parts = factor_.parts();
  row_.head(dimension_) = b;
  backwards_ = !backwards_;
  const auto task = [&](Index i) {
    if (i == 0) return correct(directions_, pending_, gains_.data(), row_.data(), size, out);
    // Every other pass takes each half in reverse, so that a core starts on what it still caches.
    const Index half = parts / 2;
    const Index part = backwards_ && parts > 2 ? (i <= half ? half - i : parts + half - i) : i - 1;
    factor_.apply(part, row_.data(), whitened_row_.data(), &partial_sums_(part, 0));
  };
  if (size >= kThreadedRowsFrom && !factor_.is_identity()) {
    parallel_for(parts + 1, task);
  } else {
    for (Index i = 0; i <= parts; ++i) task(i);
  }
  Eigen::Map<Vector> total(out, size);
  const double plain = (whitened_row_.array().square() * factor_.diagonal().array()).sum();
  const double current = plain + total.dot(row_);
  for (Index part = 0; part < parts; ++part) {
    const Index end = factor_.part_end(part);
    total.head(end) += partial_sums_.row(part).head(end);
  }
  return {plain, current};
}

void TriangularStore::open_row(const VectorView& row) {
  const Leverages leverages = solve_padded(row, &directions_(pending_, 0));
  whitened_.col(pending_) = whitened_row_;
  gram_(pending_, pending_) = leverages.current;
  start_block(pending_, pending_, pending_ + 1, pending_growth());
  plain_leverages_[pending_] = leverages.plain;
}

void TriangularStore::whiten(const MatrixView& rows, bool with_gram) {
  const Index count = rows.rows(), width = round_up(count, kLine);
  const Index total = round_up(pending_ + count, kLine);
  whitened_block_ = true;
  transpose(columns_.topLeftCorner(dimension_, count), rows);
  if (width > count) columns_.middleCols(count, width - count).setZero();

  parallel_for(factor_.parts(), [&](Index part) {
    factor_.whiten(part, columns_.leftCols(width), whitened_.middleCols(pending_, width));
    if (!with_gram) return;
    // This part's share of the upper triangle of K = F' D F, pending rows included.
    const Index begin = factor_.part_begin(part), end = factor_.part_end(part);
    for (Index j = begin; j < end; ++j) {
      const double scale = factor_.diagonal()[j];
      for (Index i = 0; i < total; i += kLine)
        line(&scaled_(j, i)) = scale * line(&whitened_(j, i));
    }
    double* gram = &partial_grams_(part * capacity_, 0);
    std::fill_n(gram, total * capacity_, 0.0);
    for (Index row = 0; row < total; row += kTileRows) {
      const double* start = &whitened_(begin, row);
      const auto column = [start, stride = whitened_.cols()](Index k) {
        return start + k * stride;
      };
      for (Index col = row; col < total; col += kTileColumns) {
        with_constant<kTilePacks>((total - col) / kLanes, [&](auto packs) {
          multiply_tile<kTileRows, packs()>(end - begin, column, 1, &scaled_(begin, col), capacity_,
                                            gram + row * capacity_ + col, capacity_);
        });
      }
    }
  });
  if (!with_gram) return;
  gram_.topRows(total) = partial_grams_.topRows(total);
  for (Index part = 1; part < factor_.parts(); ++part) {
    gram_.topRows(total) += partial_grams_.middleRows(part * capacity_, total);
  }
}

Index TriangularStore::open(const MatrixView& rows) {
  const Index count = rows_taken(rows.rows());
  if (count == 1) {
    open_row(rows.row(0).transpose());
    return 1;
  }
  whiten(rows.topRows(count), true);
  start_block(0, pending_, pending_ + count, pending_growth());
  return count;
}

MatrixView TriangularStore::close(Index count) {
  const bool has_directions = end_ - first_ == 1;
  pending_ += count;
  if (!has_directions || pending_ == capacity_ || !(pending_growth() <= kMostGrowth))
    fold(pending_);
  return directions_.block(first_, 0, count, dimension_);
}

void TriangularStore::append(const MatrixView& rows) {
  for (Index done = 0; done < rows.rows();) {
    const Index count = std::min(rows.rows() - done, capacity_ - pending_);
    if (count < kLeastBlock) {
      open_row(rows.row(done++).transpose());
      absorb(1);
      close(1);
    } else {
      whiten(rows.middleRows(done, count), false);
      weights_.segment(pending_, count).setOnes();
      fold(pending_ + count);
      done += count;
    }
  }
}

MatrixView TriangularStore::copy_first(const Rows& rows) {
  const Index count = std::min(rows.count(), capacity_ - pending_);
  copies_.resize(capacity_, factor_.size() + kLine);
  auto copies = copies_.topLeftCorner(count, dimension_);
  for (Index t = 0; t < count; ++t) rows.copy(t, 1, copies.row(t).transpose());
  return copies;
}

Index TriangularStore::append(const Rows& rows) {
  const MatrixView copies = copy_first(rows);
  append(copies);
  return copies.rows();
}

Index TriangularStore::remove(const Rows& rows, double least) {
  open(copy_first(rows));
  do {
    if (!(1 - leverage() > least)) return 0;
  } while (absorb(-1));
  return close().rows();
}

void TriangularStore::add_to_entry(Index coordinate, double increment) {
  open_row(Vector::Unit(dimension_, coordinate));
  absorb(increment);
  close(1);
}

void TriangularStore::fold(Index count, Index first_row) {
  // W stays with the cores that last read it.
  const bool threaded =
      std::exchange(whitened_block_, false) || factor_.size() >= kThreadedRowsFrom;
  if (count > 0)
    factor_.fold(whitened_, weights_.head(count), directions_.topRows(count), first_row, threaded);
  pending_ = 0;
}

void TriangularStore::solve(const VectorView& b, VectorSpan out) const {
  solution_.resize(factor_.size());
  solve_padded(b, solution_.data());
  out = solution_.head(dimension_);
}

// Calls use(first row, count, columns, room) on blocks of rows. Both matrices have a column for
// each row, padded with zeros.
template <class Use>
void TriangularStore::for_each_block(Index rows, const Use& use) const {
  const Index blocks = ceil_div(rows, capacity_);
  const auto task = [&](Index i) {
    const Index count = std::min(capacity_, rows - i * capacity_);
    Matrix columns = Matrix::Zero(factor_.size(), round_up(count, kLine));
    Matrix room(columns.rows(), columns.cols());
    use(i * capacity_, count, columns, room);
  };
  if (factor_.size() * dimension_ * rows > 400'000) return parallel_for(blocks, task);
  for (Index i = 0; i < blocks; ++i) task(i);
}

void TriangularStore::solve_rows(MatrixSpan rows) {
  if (rows.rows() < kLeastBlock) return RowStore::solve_rows(rows);
  fold(pending_);
  for_each_block(rows.rows(), [&](Index first, Index count, Matrix& columns, Matrix& whitened) {
    transpose(columns.topLeftCorner(dimension_, count), rows.middleRows(first, count));
    for (Index part = 0; part < factor_.parts(); ++part) factor_.whiten(part, columns, whitened);
    whitened.array().colwise() *= factor_.diagonal().array();
    factor_.multiply_transposed(whitened, columns);
    transpose(rows.middleRows(first, count), columns.topLeftCorner(dimension_, count));
  });
}

void TriangularStore::leverages(const Rows& rows, VectorSpan out) const {
  if (rows.count() < kLeastBlock) {
    Vector row(dimension_);
    solution_.resize(factor_.size());
    for (Index t = 0; t < rows.count(); ++t) {
      rows.copy(t, 1, row);
      out[t] = std::max(solve_padded(row, solution_.data()).current, 0.0);
    }
    return;
  }
  for_each_block(rows.count(), [&](Index first, Index count, Matrix& columns, Matrix& whitened) {
    Matrix copies(count, dimension_), loads = Matrix::Zero(pending_, columns.cols());
    for (Index t = 0; t < count; ++t) rows.copy(first + t, 1, copies.row(t).transpose());
    transpose(columns.topLeftCorner(dimension_, count), copies);
    for (Index part = 0; part < factor_.parts(); ++part) factor_.whiten(part, columns, whitened);
    add_product(loads, directions_.topLeftCorner(pending_, dimension_),
                columns.topRows(dimension_));
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(columns.cols());
    for (Index j = 0; j < dimension_; ++j)
      sums += factor_.diagonal()[j] * whitened.row(j).array().square();
    for (Index s = 0; s < pending_; ++s) sums -= gains_[s] * loads.row(s).array().square();
    out.segment(first, count) = (sums.head(count) < 0).select(0, sums.head(count));  // keeps a NaN
  });
}

void TriangularStore::colour(MatrixSpan rows) {
  fold(pending_);
  if (rows.rows() < kLeastBlock) {
    solution_.resize(factor_.size());
    for (auto row : rows.rowwise()) {
      row_.head(dimension_) =
          row.transpose().cwiseProduct(factor_.diagonal().head(dimension_).cwiseSqrt());
      factor_.multiply_transposed(row_.data(), solution_.data());
      row = solution_.head(dimension_);
    }
    return;
  }
  const Eigen::ArrayXd roots = factor_.diagonal().cwiseSqrt();
  for_each_block(rows.rows(), [&](Index first, Index count, Matrix& columns, Matrix& coloured) {
    transpose(columns.topLeftCorner(dimension_, count), rows.middleRows(first, count));
    columns.array().colwise() *= roots;
    factor_.multiply_transposed(columns, coloured);
    transpose(rows.middleRows(first, count), coloured.topLeftCorner(dimension_, count));
  });
}

// M = W^-1 (D^-1 + sum c_t f_t f_t') W'^-1
void TriangularStore::multiply(const VectorView& x, VectorSpan out) const {
  Vector z = Vector::Zero(factor_.size());
  z.head(dimension_) = x;
  factor_.solve_transposed_in_place(z);
  const auto pending = whitened_.leftCols(pending_);
  const Vector loads = weights_.head(pending_).cwiseProduct(pending.transpose() * z);
  z.array() /= factor_.diagonal().array();
  z.noalias() += pending * loads;
  factor_.solve_in_place(z);
  out = z.head(dimension_);
}

Matrix TriangularStore::root(Vector& diagonal) const {
  diagonal.setZero(dimension_);
  Matrix rows(dimension_ + pending_, dimension_);
  parallel_for(rows.rows(), [&](Index t) {
    Vector z = Vector::Zero(factor_.size());
    if (t < dimension_) {
      z[t] = 1 / std::sqrt(factor_.diagonal()[t]);
    } else {
      z = std::sqrt(weights_[t - dimension_]) * whitened_.col(t - dimension_);
    }
    factor_.solve_in_place(z);
    rows.row(t) = z.head(dimension_);
  });
  return rows;
}

double TriangularStore::log_determinant() const {
  double sum = -factor_.diagonal().head(dimension_).array().log().sum();
  for (Index t = 0; t < pending_; ++t) {
    if (weights_[t] != 0) sum += std::log(weights_[t] / gains_[t]);
  }
  return sum;
}

Vector TriangularStore::inverse_diagonal() const {
  return factor_.inverse_diagonal().head(dimension_) -
         directions_.topLeftCorner(pending_, dimension_).cwiseAbs2().transpose() *
             gains_.head(pending_);
}

// While W = I the whitened rows are the rows themselves.
void TriangularStore::replay_pending() {
  const Matrix rows = whitened_.topLeftCorner(dimension_, pending_).transpose();
  const Vector weights = weights_.head(pending_);
  pending_ = 0;
  for (Index t = 0; t < rows.rows(); ++t) {
    open_row(rows.row(t).transpose());
    absorb(weights[t]);
    close(1);
  }
}

void TriangularStore::add_to_diagonal(const VectorView& increments) {
  const auto add_alone = [&](Index i) {
    factor_.diagonal()[i] /= std::max(1 + increments[i] * factor_.diagonal()[i], kLeastRemainder);
  };
  if (factor_.is_identity()) {
    for (Index i = 0; i < dimension_; ++i) add_alone(i);
    return replay_pending();
  }
  // Each increment is the row e_i, whose whitened form is column i of W: zero above row i.
  fold(pending_);
  Index count = 0, first_row = 0;
  for (Index i = 0; i < dimension_; ++i) {
    if (increments[i] == 0) continue;
    auto column = whitened_.col(count);
    factor_.copy_column(i, column);
    if (column.tail(column.size() - i - 1).isZero(0)) {
      add_alone(i);
      continue;
    }
    if (count == 0) first_row = i;
    weights_[count++] = increments[i];
    if (count == capacity_) fold(std::exchange(count, 0), first_row);
  }
  fold(count, first_row);
}

void TriangularStore::rescale(Index coordinate, double ratio) {
  factor_.stretch(coordinate, ratio);
  whitened_.row(coordinate).head(pending_) /= ratio;
  directions_.col(coordinate).head(pending_) *= ratio;
}

void TriangularStore::scale(double factor) {
  factor_.diagonal().head(dimension_) /= factor;
  directions_.topRows(pending_) /= factor;
  weights_.head(pending_) *= factor;
  gains_.head(pending_) *= factor;
}

void TriangularStore::transfer(const Archive& archive) {
  factor_.transfer(archive, dimension_);
  const Archive pending = archive.section("pending");
  pending.field("count", pending_, capacity_ - 1);
  pending.block("whitened", whitened_.topLeftCorner(dimension_, pending_));
  pending.block("directions", directions_.topLeftCorner(pending_, dimension_));
  pending.field("weights", weights_.head(pending_));
  pending.field("gains", gains_.head(pending_));
  pending.field("growths", growths_.head(pending_));
}

}  // namespace varinorm
