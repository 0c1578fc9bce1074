// The default model: the blend of an ensemble's experts.
#pragma once

#include "varinorm/ensemble/ensemble.h"
#include "varinorm/models/form.h"

namespace varinorm {

class EnsembleForm : public Form {
 public:
  EnsembleForm(const Standardizer& standardizer, Ensemble ensemble)
      : standardizer_(standardizer), ensemble_(std::move(ensemble)) {}

  Shape shape() const final { return ensemble_.matrix().shape(); }
  bool sparse() const final { return ensemble_.matrix().sparse(); }
  Index begin_batch(bool shuffled) override { return ensemble_.begin_batch(shuffled); }
  void learn(Batch& batch) override {
    ensemble_.learn(batch);
    if (ensemble_.experts().must_start_again) restart();
  }
  void rescale(const UnitChanges& changes) override { ensemble_.rescale(changes); }

  void prepare(Aim aim) override { ensemble_.experts().blend(aim, blend_); }
  double coefficient(Index feature, Index output) const override {
    return ensemble_.coordinate(blend_, feature + 1, output) *
           standardizer_.coefficient_unit(feature, output);
  }
  double score_at_centre(Index output) const override {
    return standardizer_.constant() * ensemble_.coordinate(blend_, 0, output) +
           blend_.offsets[output];
  }

  Ensemble& ensemble() { return ensemble_; }

  void restart() override { ensemble_.restart(standardizer_.row_squares(), standardizer_.often()); }
  void start_at(Solution solution) {
    restart();
    ensemble_.start_at(std::move(solution));
  }
  void grow(Index outputs) override { ensemble_.grow(standardizer_.features() + 1, outputs); }
  void take_over(EnsembleForm& narrow) {
    restart();
    ensemble_.take_over(narrow.ensemble_, standardizer_.often());
  }
  void permute(std::span<const Index> coordinates) final {
    ensemble_.permute(coordinates, standardizer_.often());
  }
  void merge(Form& other, const CoordinateChange& change) override {
    ensemble_.merge(static_cast<EnsembleForm&>(other).ensemble_, change);
  }
  void transfer(const Archive& archive) override {
    if (archive.loading()) restart();
    ensemble_.transfer(archive);
  }

 protected:
  const Standardizer& standardizer_;
  Ensemble ensemble_;
  Blend blend_;
};

}  // namespace varinorm
