// Minimises a smooth loss plus a ridge, by passes over the rows. Steps are those of L-BFGS, or
// under a constraint of spectral projected gradient, both in the metric of the rows' own curvature.
// That is measured afresh whenever the passes since have cost as much, so on narrow rows every step
// is Newton's.
#pragma once

#include <deque>
#include <functional>

#include "varinorm/batch/conditioner.h"
#include "varinorm/batch/slopes.h"
#include "varinorm/domains/domain.h"

namespace varinorm {

// Of one column of the points. Empty if there is no constraint.
using Projector = std::function<Projection(Index column, const VectorView&, const Metric&)>;

// Each coordinate's ridge. The intercept's only keeps it finite.
Vector ridges_for(const Design& design, double ridge);

class Minimiser {
 public:
  // Starts at the request's points. `rows` is also their total weight.
  Minimiser(Shards& shards, SlopesRequest request, Index rows, double row_squares,
            Projector project, Index most_passes);

  // Goes on with one model and no folds, from these points.
  void use_all_rows(Matrix points);
  // Until a step would gain less than `tolerance` of the loss, or no more than `spare` passes are
  // left.
  void descend(double ridge, double tolerance, Index spare = 0);
  // Narrows a quantile's kink if rounding it off costs much, as where many targets are equal.
  bool narrow_kink();
  // Takes the step that `descend` found too small to check. Returns the constraint's outward
  // normals.
  Matrix finish();

  const Matrix& points() const { return request_.points; }
  const Slopes& sums() const { return at_; }
  Slopes measure_again() { return measure(false); }  // as after `finish`
  double typical_held_out_loss() const;
  double spread() const { return request_.loss.spread; }
  Index passes_left() const { return passes_left_; }
  Curvature take_curvature();  // at the points, without the ridges

 private:
  struct Move {
    Matrix step, change;  // of the points, and of the gradient without the ridge's
  };

  Slopes measure(bool with_curvature);
  void adopt(Slopes sums);
  bool follow_spread();
  void measure_new_loss();
  double objective(const Slopes& sums) const;
  double curvature_rows() const;
  bool curvature_due() const;
  double curvature_scale() const;  // since it was measured
  void factorise();
  void drop_flat_moves();
  Matrix quasi_newton(Matrix gradient) const;
  Matrix projected(const Matrix& gradient);
  bool search_line(const Matrix& direction, double slope, Index spare);

  Shards& shards_;
  SlopesRequest request_;
  double rows_, row_squares_, least_spread_;
  Projector project_;
  Index passes_left_, passes_since_curvature_ = 0;

  double wider_loss_ = 0;  // before the kink was last narrowed
  Slopes at_;
  Vector ridges_;
  Curvature curvature_;
  double measured_curvature_ = 0;  // the sum over the rows, when `curvature_` was measured
  std::optional<Conditioner> conditioner_;
  std::deque<Move> moves_;
  Matrix unchecked_step_, normals_;
};

}  // namespace varinorm
