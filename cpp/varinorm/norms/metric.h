// A norm as it stands now: all that a domain sees of it. For a quadratic norm |x|^2 = x' M x.
#pragma once

#include <optional>

#include "varinorm/linalg/types.h"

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

  double squared(const VectorView& x) const {
    Vector image(dimension());
    multiply(x, image);
    return x.dot(image);
  }
};

}  // namespace varinorm
