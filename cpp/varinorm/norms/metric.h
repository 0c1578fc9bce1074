// A norm as it stands now: all that a domain sees of it. For a quadratic norm |x|^2 = x' M x.
#pragma once

#include <optional>

#include "varinorm/kernels/dense.h"

namespace varinorm {

class Metric {
 public:
  virtual ~Metric() = default;

  virtual Index dimension() const = 0;
  virtual void multiply(const VectorView& x, VectorSpan out) const = 0;  // grad |x|^2 / 2: M x
  virtual void solve(const VectorView& b, VectorSpan out) const = 0;     // its inverse: M^-1 b

  virtual bool quadratic() const { return true; }

  // The diagonal of M, where that is all of it.
  virtual std::optional<Vector> diagonal() const { return std::nullopt; }

  // Whether learning a gradient g adds exactly g g' to M.
  virtual bool learns_by_rank_one() const { return false; }

  // Whether it is a sketch, beside which a domain must not hold d^2 numbers.
  virtual bool compact() const { return false; }

  // These two need a quadratic norm, and take O(d^3) unless it knows better.
  virtual Matrix dense() const;
  // The vector whose coordinates along the eigenvectors of M are those of v, as changed.
  virtual Vector map_spectrum(const VectorView& v, const SpectralChange& change) const;

  double squared(const VectorView& x) const;
};

}  // namespace varinorm
