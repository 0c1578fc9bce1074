// Chooses a scale h_j for each coordinate, which the norm holds as a multiple of the unit h. A
// scale starts from its coordinate's first non-zero entry, and rises only after a gradient that is
// too long, so settled scales cost a round nothing.
#pragma once

#include <vector>

#include "varinorm/norms/norm.h"

namespace varinorm {

class CoordinateScales {
 public:
  // Under a domain even a coordinate with no gradient shapes the projection. So there every scale
  // is set by the first gradient, and they stay close enough for a well-conditioned metric.
  CoordinateScales(Norm& norm, bool constrained);

  // The unit that suits the first non-zero gradient: its least entry.
  double first_unit(const Rows& gradients) const;

  // Whether row t has the first non-zero entry of some coordinate.
  bool has_new(const Rows& gradients, Index t) const;
  // Before the round of row 0. The point and the past do not depend on the scales that this sets.
  void set_new(const Rows& gradients, double unit);
  // After a round whose gradient was too long.
  void follow(const Rows& gradients, double unit);

  // A scale that has jumped since `mark` shows that its coordinate's offsets from the start were
  // too large by as much. Under a domain they stay, so that their means are feasible.
  void discount(Vector& offsets) const;
  void mark();

  bool out_of_range() const { return largest_ > 1e30; }
  // For a norm that is about to be reset. Returns the factor for the unit.
  double bring_into_range();

  Vector in_units_of_gradients(double unit) const;  // 0 for a scale that is not yet set
  void transfer(const Archive& archive);

 private:
  double headroom(const Rows& gradients) const;
  void raise(Index coordinate, double scale);
  void apply_rises();

  Norm& norm_;
  bool constrained_, diagonal_;
  double spread_;  // the least share of the largest scale
  double largest_ = 0;
  Index unset_;
  Vector earlier_;           // the scales at the mark
  std::vector<Rise> rises_;  // scratch
};

}  // namespace varinorm
