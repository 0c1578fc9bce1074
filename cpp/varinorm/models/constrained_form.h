// The ensemble under a constraint. Its experts stay free, and the model is their blend projected in
// the norm of M. They learn the loss's quadratic expansion about a recent such model, the anchor,
// and the projection is just the constrained minimum of those expansions. The squared loss is its
// own expansion, so it needs a projection only when the model is read.
#pragma once

#include <optional>

#include "varinorm/models/coefficient_domain.h"
#include "varinorm/models/ensemble_form.h"

namespace varinorm {

class ConstrainedForm final : public EnsembleForm {
 public:
  ConstrainedForm(const Standardizer& standardizer, Ensemble ensemble, const Domain& domain);

  Index begin_batch(bool shuffled) override;
  void learn(Batch& batch) override;
  void rescale(const UnitChanges& changes) override;

  bool predicts() const override { return false; }
  void prepare(Aim aim) override;
  double coefficient(Index feature, Index output) const override {
    return coefficients_(output, feature);
  }
  double score_at_centre(Index output) const override {
    return standardizer_.constant() * points_(output, 0);
  }

  void restart() override;
  void grow(Index outputs) override;
  void merge(Form& other, const CoordinateChange& change) override;
  void transfer(const Archive& archive) override;

 private:
  bool expands() const { return !ensemble_.experts().family().squared(); }
  void reset_domains();

  std::vector<std::unique_ptr<CoefficientDomain>> domains_;  // each output has its own warm start
  Matrix points_, coefficients_, anchors_;                   // a row for each output
  std::optional<Aim> projected_;                             // what `points_` are for
  Index anchored_until_ = 0;
  Matrix anchor_scores_;  // scratch: a row for each row of a batch
};

}  // namespace varinorm
