// The committee's coefficients. A subclass holds their shared matrix M, which is also its metric.
#pragma once

#include "varinorm/models/form.h"
#include "varinorm/norms/metric.h"

namespace varinorm {

class MixtureForm : public Form, public Metric {
 public:
  Index dimension() const final { return dimension_; }
  Index outputs() const { return committee_.outputs(); }
  const Loss& loss() const { return committee_.loss(); }

  void prepare() final { blend_ = committee_.blend(); }
  double coefficient(Index feature, Index output) const final {
    return blended(feature + 1, output) * scaler_.coefficient_unit(feature) * credence(feature);
  }
  double score_at_centre(Index output) const final {
    return scaler_.constant() * blended(0, output) + committee_.level(output);
  }

  // The scaler's discount on a barely seen column, which guards against noise and fades with it.
  double credence(Index feature) const {
    const double plain = scaler_.credence(feature);
    return plain == 1 ? 1 : 1 / (1 + (1 / plain - 1) * std::min(floor_share(feature + 1), 1.0));
  }

  // The model's point, with the level in its intercept.
  Vector point(Index output);

  // Carries on from a form that has become too narrow. M keeps only an estimate of its diagonal.
  void take_over(const MixtureForm& narrow, double rows);

  void restart() override;
  void grow(Index outputs) override;
  void transfer(const Archive& archive) final;

 protected:
  MixtureForm(const Scaler& scaler, const Loss& loss, Index outputs);

  virtual void add_to_diagonal(const VectorView& increments) = 0;
  // Only the coordinates in use are saved, and the others have learned nothing.
  virtual bool in_use(Index coordinate) const = 0;
  virtual void transfer_matrix(const Archive& archive, std::span<const Index> used) = 0;

  virtual double floor_share(Index /*coordinate*/) const { return 1; }  // of the first floor
  virtual void restart_bettor();
  virtual void refresh_theta();  // from the leader, as M times it

  auto stored() { return stored_.topRows(dimension_); }

  // Puts every expert but the bettor at this point.
  void seat_all_at(const VectorView& point, Index output);

  const Scaler& scaler_;
  Committee committee_;
  Index dimension_ = 0;
  Matrix stored_;  // a row for each coordinate, and spare rows; kSeats columns for each output
  bool untouched_ = true;

 private:
  double blended(Index coordinate, Index output) const {
    return (simd::line(&stored_(coordinate, output * kSeats)) * blend_).sum();
  }
  double endowment() const { return 6 * std::sqrt(scaler_.row_squares()); }

  Lanes blend_ = Lanes::Zero();
};

}  // namespace varinorm
