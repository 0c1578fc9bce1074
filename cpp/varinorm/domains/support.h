// What the sets share: tolerances, the error of a failed projection, and saved warm starts.
#pragma once

#include <limits>
#include <stdexcept>
#include <vector>

#include "varinorm/domains/domain.h"

namespace varinorm {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A comparator may lie outside by this share of the set's size: it often comes from a solver.
constexpr double kComparatorSlack = 1e-9;

inline Projection unmoved(const VectorView& v) { return {v, Vector::Zero(v.size())}; }

[[noreturn]] inline void fail_to_converge(const char* set, const std::string& cause) {
  throw std::runtime_error(message("the projection on the ", set, " did not converge: ", cause));
}

// The largest eigenvalue of a quadratic metric, or a little less, by a few power steps.
inline double estimate_largest_eigenvalue(const Metric& metric) {
  const Index n = metric.dimension();
  Vector x = Vector::LinSpaced(n, 1, static_cast<double>(n)).array().square().sin(), image(n);
  for (int step = 0; step < 4; ++step) {
    metric.multiply(x.normalized(), image);
    x = image;
  }
  return x.norm();
}

// Saves or loads a list of distinct indices below `limit`.
inline void transfer_indices(const Archive& archive, const std::string& name,
                             std::vector<Index>& indices, Index limit) {
  Index count = std::ssize(indices);
  archive.field(name + "_count", count, limit);
  indices.resize(count);
  Vector numbers = Eigen::Map<Eigen::VectorX<Index>>(indices.data(), count).cast<double>();
  archive.field(name, numbers);
  std::vector<bool> seen(limit);
  for (Index k = 0; k < count; ++k) {
    archive.require(numbers[k] >= 0 && numbers[k] < static_cast<double>(limit), name);
    indices[k] = static_cast<Index>(numbers[k]);
    archive.require(!seen[indices[k]], name);
    seen[indices[k]] = true;
  }
}

}  // namespace varinorm
