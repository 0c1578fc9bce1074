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

// A single row pays for a second thread only from this size on.
constexpr Index kThreadedRowsFrom = kLanes == 8 ? 320 : 256;

// out = -sum gain_t (p_t . x) p_t, four rows at a time while they are in cache.
template <class Scalar>
void correct(const MatrixOf<Scalar>& directions, Index count, const double* gains, const Scalar* x,
             Index size, Scalar* out) {
  constexpr int kWidth = kLanesOf<Scalar>;
  std::fill_n(out, size, Scalar{0});
  const Index stride = directions.cols();
  for (Index t = 0; t < count; t += 4) {
    with_constant<4>(count - t, [&](auto rows) {
      const Scalar* p = &directions(t, 0);
      PackOf<Scalar> sums[rows()];
      unroll<rows()>([&](int r) { sums[r] = splat<Scalar>(0); });
      for (Index i = 0; i < size; i += kWidth) {
        unroll<rows()>(
            [&](int r) { sums[r] = fma(load(p + r * stride + i), load(x + i), sums[r]); });
      }
      unroll<rows()>([&](int r) {
        sums[r] = splat<Scalar>(static_cast<Scalar>(-gains[t + r] * sum(sums[r])));
      });
      for (Index i = 0; i < size; i += kWidth) {
        auto total = load(out + i);
        unroll<rows()>([&](int r) { total = fma(load(p + r * stride + i), sums[r], total); });
        store(out + i, total);
      }
    });
  }
}

}  // namespace

std::unique_ptr<DenseStore> DenseStore::make(Index dimension, double ridge, bool single) {
  if (single) return std::make_unique<TriangularStoreOf<float>>(dimension, ridge);
  return std::make_unique<TriangularStore>(dimension, ridge);
}

Index DenseStore::capacity_for(Index dimension, bool single) {
  return dimension <= kNarrow ? 16 : dimension <= 768 && !single ? 24 : kMostUpdates;
}

template <class Scalar>
bool TriangularStoreOf<Scalar>::strained_by(const MatrixView& rows) const {
  if (!kSingle) return false;
  const double terms = rows.row(0).cwiseAbs2().dot(factor_.diagonal().head(dimension_));
  const auto leverages = plain_leverages_.segment(first_, end_ - first_);
  return !(terms * static_cast<double>(dimension_) <= kMostCancellation * leverages[0] &&
           leverages.sum() < 1e30);
}

template <class Scalar>
std::unique_ptr<DenseStore> TriangularStoreOf<Scalar>::widened() {
  fold(pending_);
  auto wide = std::make_unique<TriangularStore>(dimension_, 1);
  if constexpr (kSingle) wide->factor_.assign(factor_, dimension_);
  return wide;
}

template <class Scalar>
void TriangularStoreOf<Scalar>::grow(Index dimension, double ridge) {
  const Index size = round_up(dimension, kWide), capacity = capacity_for(dimension, kSingle);
  if (kSingle) most_growth_ = 256;
  if (size > factor_.size() || capacity_ != capacity) {
    require_memory(Factor::doubles_for(size) + 8.0 * capacity * size, dimension);
    factor_.grow(size);
    capacity_ = capacity;
    reserve_rows(capacity);
    // The spare line takes a block's padding, and keeps rows from sharing cache sets.
    whitened_.conservativeResizeLike(Cells::Zero(size, capacity + kWide));
    directions_.conservativeResizeLike(Cells::Zero(capacity, size + kWide));
    columns_.setZero(size, capacity);
    scaled_.setZero(size, capacity);
    partial_grams_.setZero(factor_.parts() * capacity, capacity);
    row_.setZero(size);
    whitened_row_.setZero(size);
    partial_sums_.setZero(factor_.parts(), size + kWide);
  }
  factor_.diagonal().segment(dimension_, dimension - dimension_).setConstant(1 / ridge);
  dimension_ = dimension;
}

template <class Scalar>
void TriangularStoreOf<Scalar>::reset(const VectorView& diagonal) {
  factor_.set_identity();
  factor_.diagonal().head(dimension_) = diagonal.cwiseInverse();
  pending_ = 0;
}

template <class Scalar>
void TriangularStoreOf<Scalar>::assign(const Cholesky& matrix) {
  factor_.assign(matrix);
  pending_ = 0;
}

template <class Scalar>
Index TriangularStoreOf<Scalar>::rows_taken(Index offered) const {
  // Until the first fold a row costs O(d), and the diagonal is cheap to raise.
  const Index count = std::min(offered, capacity_ - pending_);
  return factor_.is_identity() || count < kLeastBlock ? 1 : count;
}

template <class Scalar>
auto TriangularStoreOf<Scalar>::solve_padded(const VectorView& b, Scalar* out) const -> Leverages {
  const Index size = factor_.size(), parts = factor_.parts();
  row_.head(dimension_) = b.cast<Scalar>();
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
  Eigen::Map<VectorOf<Scalar>> total(out, size);
  const double plain =
      (whitened_row_.template cast<double>().array().square() * factor_.diagonal().array()).sum();
  const double current = plain + total.dot(row_);
  for (Index part = 0; part < parts; ++part) {
    const Index end = factor_.part_end(part);
    total.head(end) += partial_sums_.row(part).head(end);
  }
  return {plain, current};
}

template <class Scalar>
void TriangularStoreOf<Scalar>::open_row(const VectorView& row) {
  const Leverages leverages = solve_padded(row, &directions_(pending_, 0));
  whitened_.col(pending_) = whitened_row_;
  gram_(pending_, pending_) = leverages.current;
  start_block(pending_, pending_, pending_ + 1, pending_growth());
  plain_leverages_[pending_] = leverages.plain;
}

template <class Scalar>
void TriangularStoreOf<Scalar>::set_columns(Cells& columns, const MatrixView& rows) const {
  if constexpr (kSingle) {
    transpose_to_single(columns.topLeftCorner(dimension_, rows.rows()), rows);
  } else {
    transpose(columns.topLeftCorner(dimension_, rows.rows()), rows);
  }
}

template <class Scalar>
void TriangularStoreOf<Scalar>::whiten(const MatrixView& rows, bool with_gram) {
  constexpr int kWidth = kLanesOf<Scalar>;
  const Index count = rows.rows(), width = round_up(count, kPadding);
  const Index total = round_up(pending_ + count, kPadding);
  whitened_block_ = true;
  set_columns(columns_, rows);
  if (width > count) columns_.middleCols(count, width - count).setZero();

  parallel_for(factor_.parts(), [&](Index part) {
    factor_.whiten(part, columns_.leftCols(width), whitened_.middleCols(pending_, width));
    if (!with_gram) return;
    // This part's share of the upper triangle of K = F' D F, pending rows included.
    const Index begin = factor_.part_begin(part), end = factor_.part_end(part);
    for (Index j = begin; j < end; ++j) {
      const auto scale = splat<Scalar>(factor_.rounded_diagonal(j));
      for (Index i = 0; i < total; i += kWidth)
        store(&scaled_(j, i), scale * load(&whitened_(j, i)));
    }
    Scalar* gram = &partial_grams_(part * capacity_, 0);
    std::fill_n(gram, total * capacity_, Scalar{0});
    for (Index row = 0; row < total; row += kTileRows) {
      const Scalar* start = &whitened_(begin, row);
      const auto column = [start, stride = whitened_.cols()](Index k) {
        return start + k * stride;
      };
      for (Index col = row / kWidth * kWidth; col < total; col += kTilePacks * kWidth) {
        with_constant<kTilePacks>((total - col) / kWidth, [&](auto packs) {
          multiply_tile<kTileRows, packs()>(end - begin, column, 1, &scaled_(begin, col), capacity_,
                                            gram + row * capacity_ + col, capacity_);
        });
      }
    }
  });
  if (!with_gram) return;
  gram_.topRows(total) = partial_grams_.topRows(total).template cast<double>();
  for (Index part = 1; part < factor_.parts(); ++part) {
    gram_.topRows(total) +=
        partial_grams_.middleRows(part * capacity_, total).template cast<double>();
  }
}

template <class Scalar>
Index TriangularStoreOf<Scalar>::open(const MatrixView& rows) {
  const Index count = rows_taken(rows.rows());
  if (count == 1) {
    open_row(rows.row(0).transpose());
    return 1;
  }
  whiten(rows.topRows(count), true);
  start_block(0, pending_, pending_ + count, pending_growth());
  return count;
}

template <class Scalar>
MatrixView TriangularStoreOf<Scalar>::close(Index count) {
  const bool has_directions = end_ - first_ == 1;
  pending_ += count;
  if (!has_directions || pending_ == capacity_ || !(pending_growth() <= most_growth_))
    fold(pending_);
  const auto directions = directions_.block(first_, 0, count, dimension_);
  if constexpr (!kSingle) {
    return directions;
  } else {
    widened_directions_.resize(capacity_, factor_.size() + kLine);
    return widened_directions_.topLeftCorner(count, dimension_) =
               directions.template cast<double>();
  }
}

template <class Scalar>
void TriangularStoreOf<Scalar>::append(const MatrixView& rows) {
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

template <class Scalar>
MatrixView TriangularStoreOf<Scalar>::copy_first(const Rows& rows) {
  const Index count = std::min(rows.count(), capacity_ - pending_);
  copies_.resize(capacity_, factor_.size() + kLine);
  auto copies = copies_.topLeftCorner(count, dimension_);
  for (Index t = 0; t < count; ++t) rows.copy(t, 1, copies.row(t).transpose());
  return copies;
}

template <class Scalar>
Index TriangularStoreOf<Scalar>::append(const Rows& rows) {
  const MatrixView copies = copy_first(rows);
  append(copies);
  return copies.rows();
}

template <class Scalar>
Index TriangularStoreOf<Scalar>::remove(const Rows& rows, double least) {
  open(copy_first(rows));
  do {
    if (!(1 - leverage() > least)) return 0;
  } while (absorb(-1));
  return close().rows();
}

template <class Scalar>
void TriangularStoreOf<Scalar>::add_to_entry(Index coordinate, double increment) {
  open_row(Vector::Unit(dimension_, coordinate));
  absorb(increment);
  close(1);
}

template <class Scalar>
void TriangularStoreOf<Scalar>::fold(Index count, Index first_row) {
  // W stays with the cores that last read it.
  const bool threaded =
      std::exchange(whitened_block_, false) || factor_.size() >= kThreadedRowsFrom;
  if (count > 0)
    factor_.fold(whitened_, weights_.head(count), directions_.topRows(count), first_row, threaded);
  pending_ = 0;
}

template <class Scalar>
void TriangularStoreOf<Scalar>::solve(const VectorView& b, VectorSpan out) const {
  solution_.resize(factor_.size());
  solve_padded(b, solution_.data());
  out = solution_.head(dimension_).template cast<double>();
}

// While W = I the whitened rows are the rows themselves.
template <class Scalar>
void TriangularStoreOf<Scalar>::replay_pending() {
  const Matrix rows =
      whitened_.topLeftCorner(dimension_, pending_).transpose().template cast<double>();
  const Vector weights = weights_.head(pending_);
  pending_ = 0;
  for (Index t = 0; t < rows.rows(); ++t) {
    open_row(rows.row(t).transpose());
    absorb(weights[t]);
    close(1);
  }
}

template <class Scalar>
void TriangularStoreOf<Scalar>::add_to_diagonal(const VectorView& increments) {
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

template <class Scalar>
void TriangularStoreOf<Scalar>::rescale(Index coordinate, double ratio) {
  factor_.stretch(coordinate, ratio);
  whitened_.row(coordinate).head(pending_) /= static_cast<Scalar>(ratio);
  directions_.col(coordinate).head(pending_) *= static_cast<Scalar>(ratio);
}

template <class Scalar>
void TriangularStoreOf<Scalar>::scale(double factor) {
  factor_.diagonal().head(dimension_) /= factor;
  directions_.topRows(pending_) /= static_cast<Scalar>(factor);
  weights_.head(pending_) *= factor;
  gains_.head(pending_) *= factor;
}

template <class Scalar>
void TriangularStoreOf<Scalar>::transfer(const Archive& archive) {
  factor_.transfer(archive, dimension_);
  const Archive pending = archive.section("pending");
  pending.field("count", pending_, capacity_ - 1);
  const auto block = [&](const char* name, auto cells) {
    MatrixSpan saved = pending.slot(name, cells.rows(), cells.cols());
    if (archive.loading()) cells = saved.cast<Scalar>();
    if (!archive.loading()) saved = cells.template cast<double>();
  };
  block("whitened", whitened_.topLeftCorner(dimension_, pending_));
  block("directions", directions_.topLeftCorner(pending_, dimension_));
  pending.field("weights", weights_.head(pending_));
  pending.field("gains", gains_.head(pending_));
  pending.field("growths", growths_.head(pending_));
}

template class TriangularStoreOf<double>;
template class TriangularStoreOf<float>;

}  // namespace varinorm
