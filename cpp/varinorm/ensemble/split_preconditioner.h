// M as a full block on the columns that are often sighted, beside a diagonal on the others, which
// cost O(non-zeros). block_choice.h says which are which. Until the diagonal is first needed this
// is the dense preconditioner on the columns sighted so far, so empty columns change nothing.
#pragma once

#include "varinorm/ensemble/diagonal_preconditioner.h"
#include "varinorm/ensemble/full_preconditioner.h"

namespace varinorm {

class SplitPreconditioner final : public Preconditioner {
 public:
  explicit SplitPreconditioner(Precision precision) : precision_(precision) {
    renew_block({0}, false);
  }

  Index dimension() const override { return rare_.dimension(); }
  void multiply(const VectorView& x, VectorSpan out) const override;
  void solve(const VectorView& b, VectorSpan out) const override;

  Shape shape() const override {
    const Shape block = block_->shape();
    return {has_rare_ ? Layout::kSplit : block.layout, block.sketch, block.block, block.precision};
  }
  bool sparse() const override { return true; }
  bool in_use(Index i) const override { return places_[i].slot >= 0 || rare_.in_use(i); }
  std::span<const Index> used() const override { return used_; }
  Preconditioner& block() override { return *block_; }
  std::span<const Index> members() const override { return members_; }

  Index whole_block() const override { return block_->whole_block(); }
  Index block_rows(Index offered) const override;
  Index learn(Batch& batch, Index first, Experts& experts, MatrixSpan points) override;
  bool regroup() override;
  void snapshot(const MatrixView& points) override;

  void rescale(std::span<const UnitChange> changes, const Vector& increments) override;
  double under_rows(Index coordinate, double ridge) const override;
  void add_ridge(const VectorView& increments) override;
  void subtract_solved(std::span<const Index> coordinates, const Matrix& forces,
                       MatrixSpan points) override;

  Vector inverse_diagonal() const override;
  Vector leverages(const Batch& rows) override;
  Curvature curvature() const override;
  void add(const Curvature& more) override;
  void assign(const Curvature& whole) override;

  void leaders_replaced(const MatrixView& points) override;
  void reset(double ridge, Index often) override;
  void grow(Index dimension, Index outputs, double ridge) override;
  void transfer(const Archive& archive, std::span<const Index> used) override;

 private:
  struct Place {
    std::int32_t slot = -1;  // in the block
    float sightings = 0;     // in the last `rows_` rows
  };

  void renew_block(std::vector<Index> members, bool sketched);
  void assign_block(std::vector<Index> members, const Curvature& from);
  void set_members(std::vector<Index> chosen);
  void count_afresh();
  void note_use(Index coordinate);
  void split(const Batch& batch);
  void gather(const MatrixView& points);
  void scatter(MatrixSpan points) const;

  Precision precision_;  // of the last dense block
  std::unique_ptr<FullPreconditioner> block_;
  DiagonalPreconditioner rare_;
  std::vector<Index> members_;  // the coordinate of each slot
  std::vector<Index> used_;     // those with a count, in no order
  std::vector<Place> places_;
  bool has_rare_ = false;
  Index allowance_ = 0, rows_ = 0, next_regroup_ = 0;
  Index outputs_ = 1;
  double ridge_ = 1;

  // Scratch: the two parts of a batch, and the members' points.
  Batch block_batch_, rare_batch_;
  Matrix block_points_;
};

}  // namespace varinorm
