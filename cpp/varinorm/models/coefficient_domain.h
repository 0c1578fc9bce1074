// A constraint on the user's coefficients, as a set in the standardizer's coordinates. The
// intercept, which is coordinate 0, is free.
#pragma once

#include "varinorm/domains/domain.h"
#include "varinorm/features/standardizer.h"

namespace varinorm {

class CoefficientDomain final : public Domain {
 public:
  CoefficientDomain(const Domain& domain, const Standardizer& standardizer)
      : domain_(domain.for_dimension(standardizer.features())), standardizer_(standardizer) {}

  std::unique_ptr<CoefficientDomain> fresh() const {
    return std::make_unique<CoefficientDomain>(*domain_, standardizer_);
  }
  std::unique_ptr<Domain> for_dimension(Index) const override { return fresh(); }
  bool contains(const VectorView& u) const override;
  Projection project(const VectorView& v, const Metric& metric) override;
  void transfer(const Archive& archive) override { domain_->transfer(archive); }

  // The last projection in the user's units, with no rounding on the way there and back.
  const Vector& coefficients() const { return coefficients_; }

 private:
  Vector units() const;

  std::unique_ptr<Domain> domain_;
  const Standardizer& standardizer_;
  Vector coefficients_;
};

}  // namespace varinorm
