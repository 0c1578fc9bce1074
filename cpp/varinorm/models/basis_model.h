// A blend of two linear models: one on the rows as they are, and a curved one on the rows with a
// basis in front. At each rebuild of the basis the curved model starts again, and replays the
// reservoir. The linear one goes on, so the blend is little worse than it where curves do not help.
//
// Coefficients are for the basis's columns, and then for the rows' own.
#pragma once

#include "varinorm/basis/expansion.h"
#include "varinorm/basis/reservoir.h"
#include "varinorm/models/blending.h"

namespace varinorm {

class BasisModel final : public LinearModel {
 public:
  BasisModel(Index features, Index classes, ModelOptions options);

  Index features() const override { return linear_->features(); }
  Index classes() const override { return linear_->classes(); }
  Index rows() const override { return linear_->rows(); }
  Index skipped() const override { return linear_->skipped(); }
  Shape shape() const override { return curved_->shape(); }
  Index basis_columns() const override { return basis_.size(); }
  std::optional<Index> absent_class() const override { return linear_->absent_class(); }
  const Knots& knots() const { return basis_.knots(); }
  const KeptRows& kept_rows() const { return reservoir_.kept(); }

  void learn(const LabelledRows& input, const InterruptCheck& check) override;
  void fit(Shards& shards, const FitOptions& fit_options, const InterruptCheck& check) override;
  bool gives_stale_scores() const override {
    return !options_.solves() && options_.horizon == Judge::kAnyHorizon;
  }
  std::optional<KeptRows> rows_unseen_by_basis() const override;
  // For a model that has learned nothing: a basis for good, so that its copies can be merged.
  void fix_basis(Shards& shards, Index seed, const InterruptCheck& check);

  Matrix scores(const Rows& rows, double entries, const InterruptCheck& check) override;
  std::vector<std::int64_t> choices(const Rows& rows, const InterruptCheck& check) override;
  Uncertainty uncertainty(const Rows& rows, RowKind kind, const InterruptCheck& check) override;
  Matrix column_moments() override { return linear_->column_moments(); }

  void grow(Index features, Index classes) override;
  std::unique_ptr<LinearModel> copy() override;
  void transfer(const Archive& archive) override;

 private:
  static constexpr Index kRowsOfFixedBasis = 256;  // are kept, to measure each column's importance

  void prepare(const InterruptCheck&) override {}
  Matrix prepared_coefficients() const override;
  Vector prepared_intercepts() const override;
  void permute(std::span<const Index> places) override;
  void absorb(LinearModel& other, std::span<const std::int64_t> classes) override;

  Family family() const { return options_.family(classes()); }
  std::unique_ptr<LinearModel> make_part(Index basis_columns, Index features, Index classes) const;
  double share() const { return options_.solves() ? 1 : blending_.share(); }
  template <class Use>
  void score_in_blocks(const Rows& rows, const InterruptCheck& check, const Use& use);

  // Row t is the input's row `picked[t]`.
  void play(const LabelledRows& input, const KeptRows& rows, std::span<const Index> picked,
            bool far);
  void pause(bool shuffled, const InterruptCheck& check);
  void rebuild(bool shuffled, const InterruptCheck& check);
  void adopt(Basis basis, std::unique_ptr<LinearModel> curved);
  Basis basis_for(const TrainingRows& rows, const InterruptCheck& check) const;

  Basis basis_;
  std::unique_ptr<LinearModel> linear_, curved_;
  Ranges ranges_;
  Reservoir reservoir_;
  Schedule schedule_;
  Blending blending_;
};

}  // namespace varinorm
