// What comes with each row: a class, or a few numbers.
#pragma once

#include <cmath>
#include <span>

#include "varinorm/base/archive.h"

namespace varinorm {

using Targets = std::span<const double>;  // of one row

// Several quantiles share the one target.
inline double target_for(Targets targets, Index output) {
  return targets[targets.size() > 1 ? output : 0];
}

// Under a log link. The limit keeps the square of a mean finite too.
constexpr double kMostLogPrediction = 300;
inline double mean_of(double score) { return std::exp(std::min(score, kMostLogPrediction)); }

struct Task {
  bool classifies() const { return classes > 0; }
  Index numbers() const { return classifies() ? 0 : targets; }
  // Whether a score is the logarithm of the mean.
  bool logarithmic() const { return least >= 0; }

  // Those of this row. An error says what is wrong.
  void check(double target, Index row) const {
    const bool is_class =
        target >= 0 && target < static_cast<double>(classes) && target == std::floor(target);
    if (!(classifies() ? is_class : std::isfinite(target) && target >= least)) refuse(target, row);
  }

  void transfer(const Archive& archive) {
    archive.field("classes", classes);
    archive.field("targets", targets);
    archive.field("least", least);
  }

  Index classes = 0, targets = 1;
  double least = -INFINITY;  // of a number

 private:
  [[noreturn]] void refuse(double target, Index row) const;
};

}  // namespace varinorm
