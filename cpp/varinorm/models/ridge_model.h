// Exact least squares on a stream. Learning only adds to sums, and reading solves them.
#pragma once

#include "varinorm/models/linear_model.h"
#include "varinorm/models/ridge_solution.h"

namespace varinorm {

class RidgeModel final : public LinearModel {
 public:
  RidgeModel(Index features, Index classes, ModelOptions options);

  Index features() const override { return sums_.features(); }
  Index classes() const override { return sums_.classes(); }
  Index rows() const override { return sums_.rows(); }
  Index skipped() const override { return 0; }
  Shape shape() const override { return {Layout::kDense, 0, features()}; }

  void learn(const LabelledRows& input, const InterruptCheck& check) override;
  Uncertainty uncertainty(const Rows& rows, RowKind kind, const InterruptCheck& check) override;
  Matrix column_moments() override;
  void grow(Index features, Index classes) override;
  std::unique_ptr<LinearModel> copy() override { return std::make_unique<RidgeModel>(*this); }
  void transfer(const Archive& archive) override;

 private:
  void prepare(const InterruptCheck& check) override;
  void score_row(const Rows& rows, Index t, double* out) const override;
  Matrix prepared_coefficients() const override { return solution_.by_feature.transpose(); }
  Vector prepared_intercepts() const override { return solution_.intercepts; }
  void permute(std::span<const Index> places) override {
    sums_.permute(places);
    sample_.permute(places);
    solved_ = false;
  }
  void absorb(LinearModel& other, std::span<const std::int64_t> classes) override;

  void add_in_parts(const LabelledRows& input, std::span<const Index> rows,
                    const InterruptCheck& check);
  void add(const LabelledRows& input, std::span<const Index> rows, const InterruptCheck& check);
  Index next_progressive_solve() const;
  bool up_to_date() const { return solved_ && solved_at_ == rows(); }
  void adopt(RidgeSolution solution);

  RunningSums sums_;
  ClassSample sample_;
  RidgeSolution solution_;
  std::optional<RidgePosterior> posterior_;  // of the solution, once it has been asked for
  Index solved_at_ = 0;                      // rows
  bool solved_ = false;  // for this shape, though perhaps not for the latest rows
};

}  // namespace varinorm
