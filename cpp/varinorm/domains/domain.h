// A closed convex set, with its projection in a given norm. Each learner owns its own copy, which
// may keep a warm start from round to round.
#pragma once

#include <memory>

#include "varinorm/base/archive.h"
#include "varinorm/norms/metric.h"

namespace varinorm {

struct Projection {
  Vector point;
  // M (v - point), an outward normal of the set at the point. Exactly zero for a feasible v.
  Vector normal;
};

class Domain {
 public:
  virtual ~Domain() = default;

  // A copy with no warm start, for points of this dimension. Refuses one that does not fit.
  virtual std::unique_ptr<Domain> for_dimension(Index dimension) const = 0;

  // Up to rounding.
  virtual bool contains(const VectorView& u) const = 0;

  // The nearest point to v. A failure throws, and leaves the object usable.
  virtual Projection project(const VectorView& v, const Metric& metric) = 0;

  // Whether `project` calls Metric::map_spectrum, which not every store does quickly.
  virtual bool uses_spectrum() const { return false; }

  // The metric has learned this gradient (in its own units), or has changed in some other way.
  virtual void metric_learned(const VectorView& /*gradient*/) {}
  virtual void metric_replaced() {}

  // The warm start.
  virtual void transfer(const Archive& /*archive*/) {}
};

}  // namespace varinorm
