// Any regression model, with a band for each target. The bands learn from the model's own errors
// out of sample: in a stream those at its horizon, and after a batch fit those of leaving a row
// out. The model itself is the same as without them.
#pragma once

#include "varinorm/intervals/error_band.h"

namespace varinorm {

class IntervalModel final : public LinearModel {
 public:
  IntervalModel(Index features, ModelOptions options);

  LinearModel& without_intervals() override { return *model_; }
  Index features() const override { return model_->features(); }
  Index classes() const override { return 0; }
  Index rows() const override { return model_->rows(); }
  Index skipped() const override { return model_->skipped(); }
  Shape shape() const override { return model_->shape(); }
  Index basis_columns() const override { return model_->basis_columns(); }

  void learn(const LabelledRows& input, const InterruptCheck& check) override;
  void fit(Shards& shards, const FitOptions& fit_options, const InterruptCheck& check) override;

  Matrix scores(const Rows& rows, double entries, const InterruptCheck& check) override {
    return model_->scores(rows, entries, check);
  }
  Uncertainty uncertainty(const Rows& rows, RowKind kind, const InterruptCheck& check) override {
    return model_->uncertainty(rows, kind, check);
  }
  Matrix column_moments() override { return model_->column_moments(); }
  // A lower and an upper end for each target.
  Matrix intervals(const Rows& rows, double coverage, const InterruptCheck& check);

  void grow(Index features, Index classes) override;
  std::unique_ptr<LinearModel> copy() override;
  void transfer(const Archive& archive) override;

 private:
  void prepare(const InterruptCheck&) override {}
  Matrix prepared_coefficients() const override { return model_->coefficients(); }
  Vector prepared_intercepts() const override { return model_->intercepts(); }
  void permute(std::span<const Index> places) override;
  void absorb(LinearModel& other, std::span<const std::int64_t> classes) override {
    model_->merge(other.without_intervals(), classes);
  }

  void learn_in_order(const LabelledRows& input, const InterruptCheck& check);
  void renew_bands();
  // Of several quantiles, the band is about the middle one.
  Index output_for(Index band) const { return band + middle_; }
  double prediction(double score) const;

  std::unique_ptr<LinearModel> model_;
  std::vector<ErrorBand> bands_;
  Index middle_, given_ = 0;
};

}  // namespace varinorm
