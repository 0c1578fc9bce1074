// A loss with its link, as a function of the scores: its slopes, and the curvature that M learns.
#pragma once

#include <string>

#include "varinorm/base/archive.h"
#include "varinorm/ensemble/lanes.h"

namespace varinorm {

struct Derivatives {
  OutputLanes slopes;
  Lanes slope_squares;  // summed over the outputs
  Lanes hessian;        // the trace of the second derivative, or a stand-in where there is a kink
  Lanes damping;        // a step of slope / damping in the score is about the most that helps
};

class Family {
 public:
  enum Kind { kSquared, kHuber, kQuantile, kLogistic, kHinge };

  // `classes` is 0 for regression. Refuses a name or parameter that does not fit.
  Family(const std::string& name, double parameter, Index classes);

  Kind kind() const { return kind_; }
  double parameter() const { return parameter_; }
  bool squared() const { return kind_ == kSquared; }
  bool classifies() const { return kind_ == kLogistic || kind_ == kHinge; }

  // The standard deviation of a normal variable is 1.25 times its mean size.
  static double huber_threshold(double parameter, double spread) {
    return 1.25 * spread * parameter;
  }

  // The largest second derivative in one score.
  double greatest_hessian() const { return kind_ == kLogistic ? 0.25 : 1; }

  // Absolute and quantile loss have no curvature of their own, so their slopes are multiplied by
  // this estimate of 1 / density. Other losses give 1.
  double slope_unit() const { return kind_ == kQuantile ? 3 * spread_ : 1; }

  // Follows the mean absolute residual, which gives the robust losses their scale.
  void observe(double residual);

  // One output is a number or the margin of class 1; more are one score for each class.
  void evaluate(const OutputLanes& scores, double target, Derivatives& out) const;

  void rescale(double target_ratio) { spread_ /= target_ratio; }
  void resume(double spread);
  void reset() { spread_ = observed_ = 0; }
  void transfer(const Archive& archive);

 private:
  void evaluate_residual(const Lanes& residual, Derivatives& out) const;
  void evaluate_margin(const Lanes& score, double sign, Derivatives& out) const;

  Kind kind_;
  double parameter_, spread_ = 0, observed_ = 0;
};

}  // namespace varinorm
