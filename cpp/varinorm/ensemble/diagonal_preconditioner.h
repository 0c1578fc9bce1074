// The diagonal of M alone, at O(non-zeros) a row.
//
// Wide sparse data often owes its signal to a few columns, so the slowest tracker gives its lane to
// an expert whose rate in each coordinate grows with the coefficient's own size.
#pragma once

#include "varinorm/ensemble/preconditioner.h"

namespace varinorm {

class DiagonalPreconditioner final : public Preconditioner {
 public:
  Index dimension() const override { return std::ssize(coordinates_); }
  std::optional<Vector> diagonal() const override { return entries(); }
  void multiply(const VectorView& x, VectorSpan out) const override {
    out = x.cwiseProduct(entries());
  }
  void solve(const VectorView& b, VectorSpan out) const override {
    out = b.cwiseQuotient(entries());
  }

  bool sparse() const override { return true; }
  bool in_use(Index i) const override { return coordinates_[i].sum != 0; }

  Index block_rows(Index offered) const override { return std::min<Index>(offered, 128); }
  Index learn(Batch& batch, Index first, Experts& experts, MatrixSpan points) override;
  void snapshot(const MatrixView& points) override;

  void rescale(std::span<const UnitChange> changes, const Vector& increments) override;
  void add_ridge(const VectorView& increments) override;
  void add_rows(const MatrixView& rows) override { add_ridge(rows.colwise().squaredNorm()); }
  void subtract_solved(std::span<const Index> coordinates, const Matrix& forces,
                       MatrixSpan points) override;

  Vector inverse_diagonal() const override { return entries().cwiseInverse(); }
  Matrix root(Vector& diagonal) const override;

  void reset(double ridge) override;
  void grow(Index dimension, Index outputs, double ridge) override;
  void transfer(const Archive& archive, std::span<const Index> used) override;

 private:
  using Row = std::span<const Entry>;

  struct Coordinate {
    double sum = 0;   // of c z^2
    Index copy = -1;  // of its points in the snapshot, if that is at least `first_copy_`
  };

  Vector entries() const;
  void prefetch_next(const MatrixSpan& points);
  Lanes score(Row row, const MatrixSpan& points);
  void copy_for_snapshot(Row row, const MatrixSpan& points);
  void score_snapshot(Row row);
  double step(Row row, double curvature, MatrixSpan& points);

  std::vector<Coordinate> coordinates_;
  double ridge_ = 1;
  bool untouched_ = true;

  // The snapshot copies a coordinate's points only when they are about to change.
  Index snapshot_width_ = 0;
  Index first_copy_ = 0, next_copy_ = 0;  // copies are numbered, and these have rows
  Matrix copies_;

  Row ahead_;  // the entries of the batch that are still to be prefetched

  // Scratch for one row.
  OutputLanes scores_, stale_scores_, steps_;
  Eigen::ArrayXd values_, sums_, directions_, growth_directions_;
};

}  // namespace varinorm
