// Where one output's next error will lie. A second model predicts its size, from the row and the
// score. Errors over their predicted sizes are kept, and give the band by their quantiles, as in
// normalised conformal prediction.
#pragma once

#include <deque>

#include "varinorm/models/linear_model.h"

namespace varinorm {

class ErrorBand {
 public:
  // Only a band for the `next_row` may lean on the latest errors.
  ErrorBand(Index features, bool next_row);

  // Of row t, from a score that had not seen it. It counts from the next `learn` on.
  void note(const Rows& rows, Index t, double score, double error);
  void learn(bool shuffled);  // such rows do not drift

  // A row of the least and the greatest error to expect, for each row.
  Matrix limits(const Rows& rows, const Vector& scores, const Uncertainty& uncertainty,
                double coverage);

  void grow(Index features) { sizes_->grow(width_for(features), 0); }
  void transfer(const Archive& archive);

 private:
  static Index width_for(Index features);
  void describe(const Rows& rows, Index t, double score, double size, KeptRows& out) const;
  bool learns_at_once(bool shuffled) const { return shuffled || sizes_->options().horizon == 1; }
  void keep_ratios(std::span<const double> errors, const Matrix& log_sizes, bool shuffled);
  double size_for(double log_size) const;
  double upper_quantile(std::vector<double> ratios, double level) const;

  std::unique_ptr<LinearModel> sizes_;
  double noted_ = 0, mean_score_ = 0, score_spread_ = 0;
  double mean_size_ = 0;
  double level_ = 1;  // the latest sizes over those predicted, which follows a change sooner
  Index learned_ = 0;
  std::deque<double> ratios_;

  KeptRows waiting_;
  std::vector<double> errors_;  // of those rows
};

}  // namespace varinorm
