// Sets made of bounds on each coordinate and at most one sum: the box, the simplex, the l1 ball.
//
// A diagonal metric has a direct projection in O(d). Any other takes an active-set search that
// starts from the last round's face, and stops only once a freshly computed optimality residual is
// at the level of rounding. Every iterate that it keeps is feasible.
#pragma once

#include "varinorm/domains/domain.h"
#include "varinorm/domains/face_metric.h"

namespace varinorm {

class CoordinateSet : public Domain {
 public:
  Projection project(const VectorView& v, const Metric& metric) final;
  void metric_learned(const VectorView& gradient) final { face_.learned(gradient); }
  void metric_replaced() final { face_.forget(); }
  void transfer(const Archive& archive) final;

 protected:
  // lower <= s_i w_i <= upper, and sum s_i w_i = total. The signs s are 1 unless `mirrored`, where
  // each may be chosen; such a set is the surface of the l1 ball.
  struct Shape {
    const char* name;
    Vector lower, upper;
    std::optional<double> total;
    bool mirrored = false;
  };

  explicit CoordinateSet(Shape shape) : shape_(std::move(shape)) {}
  const Shape& shape() const { return shape_; }

  // Whether v needs no projection: it is inside, or outside only by the rounding of a sum.
  virtual bool accepts(const VectorView& v) const = 0;
  // The weights' memory may become the normal's: fresh pages are dear at large d.
  virtual Projection project_diagonal(const VectorView& v, Vector weights) const = 0;

 private:
  void start_from(const Vector& point);
  bool exchange();
  void descend();
  bool verified();

  void solve_face(double reduction);
  double imbalance(const Vector& point, const Vector& force);
  bool target_feasible() const;
  void make_feasible(Vector& point) const;
  void balance(Vector& step) const;
  Index fix_at_bounds();
  Index release(const Vector& point, const Vector& force);
  void move_to(const Vector& point);
  void step_to_bound();
  void cross_ball();
  void loosen();
  Vector normal() const;

  Shape shape_;
  FaceMetric face_;

  // The warm start: w, its signs, and 1 for each coordinate that is not held at a bound.
  bool warm_ = false;
  Vector point_, signs_, free_;

  // One projection's work. A force is M (v - w), and the target is the best point of the face.
  Vector v_, force_, target_, target_force_;
  Vector shares_;          // how a change in the sum is spread over the free coordinates
  double multiplier_ = 0;  // of the sum
  double noise_ = 0, multiplier_scale_ = 0, tolerance_ = 0;
  Vector reduced_, step_, direction_, image_, trial_;
};

}  // namespace varinorm
