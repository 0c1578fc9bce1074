// A model that learns row by row, perhaps from the optimum of a batch fit.
//
// Under a horizon h > 1, a row's progressive scores must come from the labels up to h rows before
// it, while `scores` uses all that have been given. So a second model follows h - 1 rows behind.
#pragma once

#include "varinorm/models/linear_model.h"
#include "varinorm/models/streaming_model.h"

namespace varinorm {

class OnlineModel final : public LinearModel {
 public:
  OnlineModel(Index features, Index classes, ModelOptions options)
      : LinearModel(std::move(options)), current_(features, classes, options_) {}

  Index features() const override { return current_.features(); }
  Index classes() const override { return current_.classes(); }
  Index rows() const override { return current_.rows(); }
  Index skipped() const override { return current_.skipped(); }
  Shape shape() const override { return current_.shape(); }
  std::optional<Index> absent_class() const override { return current_.class_counts().absent(); }

  void learn(const LabelledRows& input, const InterruptCheck& check) override;
  void fit(Shards& shards, const FitOptions& fit_options, const InterruptCheck& check) override;

  bool gives_stale_scores() const override {
    return options_.mixes() && !options_.domain && options_.horizon != 1;
  }
  Uncertainty uncertainty(const Rows& rows, RowKind kind, const InterruptCheck& check) override {
    return current_.uncertainty(rows, kind, check);
  }
  Matrix column_moments() override { return current_.column_moments(); }

  void grow(Index features, Index classes) override;
  std::unique_ptr<LinearModel> copy() override;
  void transfer(const Archive& archive) override;

 private:
  void prepare(const InterruptCheck&) override { current_.prepare(Aim::kHorizon); }
  void score_row(const Rows& rows, Index t, double* out) const override {
    current_.score_row(rows, t, out);
  }
  Matrix prepared_coefficients() const override { return current_.coefficients(); }
  Vector prepared_intercepts() const override { return current_.intercepts(); }
  void permute(std::span<const Index> places) override {
    drop_lagging();
    current_.permute(places);
  }
  void absorb(LinearModel& other, std::span<const std::int64_t> classes) override;

  void learn_in_order(const LabelledRows& input, const InterruptCheck& check);
  void advance_lagging();
  void drop_lagging();

  StreamingModel current_;
  std::optional<StreamingModel> lagging_;
  KeptRows late_;  // the rows from `arrived_` on are those that `lagging_` lacks
  Index arrived_ = 0;
};

}  // namespace varinorm
