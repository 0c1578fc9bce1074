// The committee under a constraint. Its experts stay free, and the model is their blend projected
// in the norm of M. They learn the loss's quadratic expansion about that model, whose constrained
// minimum is just that projection. The squared loss is its own expansion, so it needs a projection
// only when the model is read.
#pragma once

#include "varinorm/models/coefficient_domain.h"
#include "varinorm/models/mixture_form.h"

namespace varinorm {

class ConstrainedForm final : public Form {
 public:
  ConstrainedForm(std::unique_ptr<MixtureForm> free, const Domain& domain, const Scaler& scaler);

  bool sparse() const override { return free_->sparse(); }
  Index batch_size() const override { return free_->loss().squared() ? free_->batch_size() : 1; }
  void learn(Batch& batch) override;

  bool predicts() const override { return false; }
  void prepare() override;
  double coefficient(Index coordinate, Index output) const override {
    return points_(output, coordinate);
  }

  void restart() override;
  void grow(Index outputs) override;
  void merge(Form& other, const CoordinateChange& change) override;
  void transfer(const Archive& archive) override;

 private:
  std::unique_ptr<MixtureForm> free_;
  std::vector<std::unique_ptr<Domain>> domains_;  // one for each output, with its own warm start
  Matrix points_;
  bool projected_ = false;
};

}  // namespace varinorm
