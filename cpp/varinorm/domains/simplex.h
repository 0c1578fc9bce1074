// w >= 0 with sum w = total.
#pragma once

#include "varinorm/domains/coordinate_set.h"

namespace varinorm {

class Simplex final : public CoordinateSet {
 public:
  explicit Simplex(double total, Index dimension = 0);

  std::unique_ptr<Domain> for_dimension(Index dimension) const override;
  bool contains(const VectorView& u) const override;

 private:
  bool accepts(const VectorView& v) const override;
  Projection project_diagonal(const VectorView& v, Vector weights) const override;
};

// Finds the level at which out = max(0, v - level / weights) sums to `total`, and returns it.
double fill_to_total(const VectorView& v, const Vector& weights, double total, Vector& out);

// How far rounding can take a sum of this many terms, as a share of it.
double sum_rounding(Index terms);

}  // namespace varinorm
