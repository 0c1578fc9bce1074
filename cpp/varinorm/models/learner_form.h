// The paper's learner alone, with any of its norms: one `Learner` for each output, on the gradients
// of the standardised rows.
#pragma once

#include "varinorm/domains/domain.h"
#include "varinorm/learners/certified_learner.h"
#include "varinorm/models/form.h"

namespace varinorm {

class LearnerForm final : public Form {
 public:
  // `domain` may be null, and must outlive the form.
  LearnerForm(const Standardizer& standardizer, const Family& family, Index outputs,
              std::string norm, Index sketch, const Domain* domain);

  Shape shape() const override;
  Index begin_batch(bool shuffled) override;
  void learn(Batch& batch) override;
  void rescale(const UnitChanges& changes) override;

  bool predicts() const override { return domain_ == nullptr; }
  void prepare(Aim) override { read_points(); }
  double coefficient(Index feature, Index output) const override {
    return points_(output, feature + 1) * standardizer_.coefficient_unit(feature, output);
  }
  double score_at_centre(Index output) const override {
    return standardizer_.constant() * points_(output, 0);
  }

  void restart() override;
  void grow(Index outputs) override;
  void permute(std::span<const Index> coordinates) override;
  void merge(Form& other, const CoordinateChange& change) override;
  void transfer(const Archive& archive) override;

 private:
  void start_at(Matrix starts);
  void read_points();

  const Standardizer& standardizer_;
  Family family_;
  std::string norm_;
  Index sketch_;
  const Domain* domain_;
  std::vector<std::unique_ptr<CertifiedLearner>> learners_;
  Matrix starts_, points_;  // a row for each output
  double rounds_ = 0;
  bool prepared_ = false;

  OutputLanes scores_;
  Derivatives derivatives_;
  Vector gradient_;
};

}  // namespace varinorm
