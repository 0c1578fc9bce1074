// The committee under a constraint. Its experts stay free, and the model is their blend projected
// in the norm of M. They learn the loss's quadratic expansion about a recent such model, the
// anchor, and the projection is just the constrained minimum of those expansions. The squared loss
// is its own expansion, so it needs a projection only when the model is read.
#pragma once

#include "varinorm/models/coefficient_domain.h"
#include "varinorm/models/mixture_form.h"

namespace varinorm {

class ConstrainedForm final : public Form {
 public:
  ConstrainedForm(std::unique_ptr<MixtureForm> free, const Domain& domain, const Scaler& scaler);

  bool sparse() const override { return free_->sparse(); }
  Index begin_batch() override;
  void learn(Batch& batch) override;
  // Other losses project between batches, which must not happen in the middle of a row.
  bool restates() const override { return free_->restates() && free_->loss().squared(); }
  double restate(Index coordinate, double ratio) override {
    return free_->restate(coordinate, ratio);
  }

  bool predicts() const override { return false; }
  void prepare() override;
  double coefficient(Index feature, Index output) const override {
    return coefficients_(output, feature);
  }
  double score_at_centre(Index output) const override {
    return scaler_.constant() * points_(output, 0);
  }

  void restart() override;
  void grow(Index outputs) override;
  void merge(Form& other, const CoordinateChange& change) override;
  void transfer(const Archive& archive) override;

 private:
  void reset_domains(Index outputs);

  const Scaler& scaler_;
  std::unique_ptr<MixtureForm> free_;
  std::vector<std::unique_ptr<CoefficientDomain>> domains_;  // each output has its own warm start
  Matrix points_, coefficients_, anchors_;                   // a row for each output
  bool projected_ = false;
  Index rounds_ = 0, anchored_until_ = 0;
  Matrix anchor_scores_;  // scratch: a row for each row of a batch
};

}  // namespace varinorm
