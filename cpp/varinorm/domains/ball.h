// The Euclidean ball. The projection of v is c + (M + mu I)^-1 M (v - c), for the mu >= 0 that puts
// it on the sphere: along each eigenvector of M, a coordinate shrinks by m / (m + mu).
#pragma once

#include "varinorm/domains/domain.h"

namespace varinorm {

class Ball final : public Domain {
 public:
  // An empty centre is the origin.
  Ball(double radius, Vector center);

  std::unique_ptr<Domain> for_dimension(Index dimension) const override;
  bool contains(const VectorView& u) const override;
  Projection project(const VectorView& v, const Metric& metric) override;
  bool uses_spectrum() const override { return true; }

 private:
  double radius_;
  Vector center_;
};

}  // namespace varinorm
