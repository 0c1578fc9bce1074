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
double estimate_largest_eigenvalue(const Metric& metric);

// The Euclidean length, safe from overflow and underflow.
double length_of(const VectorView& x);

// Saves or loads a list of distinct indices below `limit`.
void transfer_indices(const Archive& archive, const std::string& name, std::vector<Index>& indices,
                      Index limit);

}  // namespace varinorm
