// The metric M on a face of a set: the coordinates F that are free to move.
//
// It keeps a dense copy of M and a Cholesky factor of M_FF, which is updated in O(|F|^2) as F
// changes. A metric that learns by rank one is followed exactly, in O(d^2) a round. For any other,
// products come from the metric itself and an old copy is only a preconditioner, renewed once its
// age has cost as much as a new one would. A sketch gets no copy.
#pragma once

#include <vector>

#include "varinorm/kernels/growing_cholesky.h"
#include "varinorm/norms/metric.h"

namespace varinorm {

class FaceMetric {
 public:
  // Each projection starts with this. The metric must outlive it.
  void attach(const Metric& metric);
  void learned(const VectorView& gradient);
  void forget();

  // sqrt(M_ii), or a stand-in: |M_ij| is at most scales[i] * scales[j].
  const Vector& scales() const { return scales_; }
  bool exact() const { return exact_; }

  // `is_free` holds 1 on F, and 0 elsewhere.
  void select(const Vector& is_free);

  void multiply(const Vector& x, Vector& out);  // skips the zeros of x

  // The step on F that minimises step' M step / 2 - force' step, as well as the copy knows M.
  // With `signs`, it keeps signs' step = 0.
  void precondition(const Vector& force, const Vector* signs, Vector& step);

  // Counts a step that an exact preconditioner would have saved.
  void note_extra_step() { ++extra_steps_; }

  void transfer(const Archive& archive, Index dimension);

 private:
  bool has_copy() const { return copy_.size() > 0; }
  void resize(Index dimension);
  VectorSpan gather(const VectorView& values, Vector& into) const;

  const Metric* metric_ = nullptr;
  Matrix copy_;  // rows are padded with zeros to whole cache lines
  bool exact_ = false;
  Index extra_steps_ = 0;
  Vector scales_;
  std::vector<Index> order_;  // F, in the factor's order
  GrowingCholesky factor_;

  Vector first_, second_, padded_;  // scratch
  std::vector<Index> nonzeros_;
};

}  // namespace varinorm
