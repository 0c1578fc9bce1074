// A loss with its link, as a function of the scores: its slopes, and the curvature that M learns.
#pragma once

#include <string>
#include <vector>

#include "varinorm/base/task.h"
#include "varinorm/ensemble/lanes.h"

namespace varinorm {

struct Derivatives {
  OutputLanes slopes;
  Lanes slope_squares;  // summed over the outputs
  Lanes hessian;        // the second derivative, or a stand-in: summed over classes, else a mean
  Lanes damping;        // a step of slope / damping in the score is about the most that helps
};

class Family {
 public:
  enum Kind { kSquared, kHuber, kQuantile, kLogistic, kHinge, kTweedie };

  // Scores beyond this are cut, so that no power of a mean overflows.
  static constexpr double kMostLogMean = 40;

  // The parameters are Huber's threshold, Tweedie's power, or a quantile for each output. Refuses a
  // name or parameter that does not fit.
  Family(const std::string& name, const std::vector<double>& parameters, const Task& task);

  Kind kind() const { return kind_; }
  const Vector& parameters() const { return parameters_; }
  bool logarithmic() const { return kind_ == kTweedie; }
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
  double slope_unit(Index output) const { return kind_ == kQuantile ? 3 * spreads_[output] : 1; }

  // Follows the mean absolute residual, which gives the robust losses their scale.
  void observe(const OutputLanes& scores, Index lane, Targets targets) {
    if (kind_ == kHuber || kind_ == kQuantile) follow_spreads(scores, lane, targets);
  }

  // An output is for a target, a quantile or a class. Two classes have one, the second's margin.
  void evaluate(const OutputLanes& scores, Targets targets, Derivatives& out) const;

  void rescale(const Eigen::ArrayXd& ratios) {
    if (!classifies()) spreads_.array() /= ratios;
  }
  void resume(const VectorView& spreads);  // one for each output, or one for all
  void reset() { spreads_.setConstant(observed_ = 0); }
  void transfer(const Archive& archive);

 private:
  struct Single {
    Lanes slope, hessian = Lanes::Ones(), damping = Lanes::Ones();
  };

  void follow_spreads(const OutputLanes& scores, Index lane, Targets targets);
  Single evaluate_number(const Lanes& score, double target, Index output) const;
  Single evaluate_log_mean(const Lanes& score, double target) const;
  void evaluate_margin(const Lanes& score, double sign, Derivatives& out) const;

  Kind kind_;
  Vector parameters_, spreads_;
  double observed_ = 0;
};

}  // namespace varinorm
