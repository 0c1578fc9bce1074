// The optimum of a model's loss plus a ridge of its own choice, from rows that can be read again:
//
//   sample -> survey -> sums of least squares, or a path of ridges and then all the rows.
#pragma once

#include "varinorm/batch/survey.h"
#include "varinorm/ensemble/ensemble.h"
#include "varinorm/models/model_options.h"

namespace varinorm {

struct FitOptions {
  static constexpr Index kManyPasses = 1000;

  Index seed = 0;
  Index passes = kManyPasses;  // the most after the survey
  // Where a fit of few passes starts, in the user's units: a row for each output, intercept first.
  Matrix start;
};

struct BatchFit {
  BatchFit(Shards& shards, Index features, Index classes, const ModelOptions& options,
           const FitOptions& fit_options, const InterruptCheck& check);

  Sample sample;
  std::optional<Survey> survey;
  Standardizer standardizer;
  Solution solution;
};

}  // namespace varinorm
