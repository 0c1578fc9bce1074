// sum |w_i| <= radius. A point outside projects on its surface: a simplex in each orthant.
#pragma once

#include "varinorm/domains/coordinate_set.h"

namespace varinorm {

class L1Ball final : public CoordinateSet {
 public:
  explicit L1Ball(double radius, Index dimension = 0);

  std::unique_ptr<Domain> for_dimension(Index dimension) const override;
  bool contains(const VectorView& u) const override;

 private:
  bool accepts(const VectorView& v) const override;
  Projection project_diagonal(const VectorView& v, Vector weights) const override;
};

}  // namespace varinorm
