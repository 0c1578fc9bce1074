// lower <= w <= upper. Bounds may be infinite, and a single bound serves every coordinate.
#pragma once

#include "varinorm/domains/coordinate_set.h"

namespace varinorm {

class Box final : public CoordinateSet {
 public:
  // Both bounds have one size.
  Box(Vector lower, Vector upper, bool any_dimension = false);

  std::unique_ptr<Domain> for_dimension(Index dimension) const override;
  bool contains(const VectorView& u) const override;

 private:
  bool accepts(const VectorView& v) const override;
  Projection project_diagonal(const VectorView& v, Vector weights) const override;

  bool any_dimension_;
};

}  // namespace varinorm
