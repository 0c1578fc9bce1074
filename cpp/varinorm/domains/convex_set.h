// Any closed convex set, in any norm, given only its Euclidean projection P.
//
// Under a quadratic norm it minimises |w - v|^2 / 2 over the set. Other norms have no Lipschitz
// gradient, but their duals do, so there it minimises |n|_*^2 / 2 - <n, v> + max <n, w> over the
// normal n. Either way the answer is P(x), with a normal along x - P(x): feasible, and exactly
// outward, whatever the residual.
#pragma once

#include <functional>

#include "varinorm/domains/domain.h"

namespace varinorm {

class ConvexSet final : public Domain {
 public:
  using Projector = std::function<Vector(const Vector&)>;

  explicit ConvexSet(Projector projector, Index dimension = 0);

  // A built-in set, for a norm that its own method cannot handle.
  explicit ConvexSet(std::shared_ptr<Domain> set) : set_(std::move(set)) {}

  std::unique_ptr<Domain> for_dimension(Index dimension) const override;
  bool contains(const VectorView& u) const override;
  Projection project(const VectorView& v, const Metric& metric) override;
  void transfer(const Archive& archive) override;

 private:
  Projector projector_;
  std::shared_ptr<Domain> set_;
  bool warm_ = false;
  Vector last_point_;
};

}  // namespace varinorm
