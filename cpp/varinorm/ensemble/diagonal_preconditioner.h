// The diagonal of M alone, at O(non-zeros) a row.
//
// Wide sparse data often owes its signal to a few columns, so the slowest tracker gives its lane to
// an expert whose rate in each coordinate grows with the coefficient's own size.
#pragma once

#include "varinorm/ensemble/preconditioner.h"

namespace varinorm {

class DiagonalPreconditioner final : public Preconditioner {
 public:
  using Row = std::span<const Entry>;

  // Plays a batch's rows one by one, from `first` on.
  class Rounds {
   public:
    // What a full block adds to a round, and where it wants the steps.
    struct Block {
      const double *scores, *stale;
      double leverage;
      double* steps;
    };

    Rounds(DiagonalPreconditioner& matrix, const Batch& batch, Index first, Experts& experts,
           MatrixSpan points);
    double play(const Example& example, double* prediction, const Block& block);  // returns c

   private:
    DiagonalPreconditioner& matrix_;
    const Batch& batch_;
    Index next_;
    Experts& experts_;
    MatrixSpan points_;
  };

  Index dimension() const override { return std::ssize(coordinates_); }
  std::optional<Vector> diagonal() const override { return entries(); }
  void multiply(const VectorView& x, VectorSpan out) const override {
    out = x.cwiseProduct(entries());
  }
  void solve(const VectorView& b, VectorSpan out) const override {
    out = b.cwiseQuotient(entries());
  }

  Shape shape() const override { return {Layout::kDiagonal, 0, 0}; }
  bool sparse() const override { return true; }
  bool in_use(Index i) const override { return coordinates_[i].sum != 0; }

  Index block_rows(Index offered) const override { return std::min<Index>(offered, 128); }
  Index learn(Batch& batch, Index first, Experts& experts, MatrixSpan points) override;
  void snapshot(const MatrixView& points) override;
  bool has_snapshot() const { return snapshot_width_ > 0; }

  void rescale(std::span<const UnitChange> changes, const Vector& increments) override;
  void add_ridge(const VectorView& increments) override;
  void subtract_solved(std::span<const Index> coordinates, const Matrix& forces,
                       MatrixSpan points) override;

  Vector inverse_diagonal() const override { return entries().cwiseInverse(); }
  Vector leverages(const Batch& rows) override;
  Curvature curvature() const override { return {entries(), {}, {}, {}}; }
  void add(const Curvature& more) override { add_ridge(more.whole_diagonal()); }
  void assign(const Curvature& whole) override;
  double exchange(Index coordinate, double entry);  // returns the old one

  void reset(double ridge, Index often) override;
  void grow(Index dimension, Index outputs, double ridge) override;
  void transfer(const Archive& archive, std::span<const Index> used) override;

 private:
  struct Coordinate {
    double sum = 0;   // of c z^2
    Index copy = -1;  // of its points in the snapshot, if that is at least `first_copy_`
  };

  Vector entries() const;
  void prefetch_next(const MatrixSpan& points);
  Lanes score(Row row, const MatrixSpan& points, double growth);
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
