// What the bindings see of a linear model: whole calls, which are checked before any row is
// learned.
//
// Under a horizon h > 1, a row's progressive scores must come from the labels up to h rows before
// it, while `scores` uses all that have been given. So a second model follows h - 1 rows behind.
#pragma once

#include "varinorm/base/interrupt.h"
#include "varinorm/models/predictor.h"
#include "varinorm/models/streaming_model.h"

namespace varinorm {

// The input of one call to `learn`.
struct LabelledRows {
  const Rows& rows;
  std::span<const double> targets;  // numbers, or class indices
  std::optional<std::span<const double>> weights;
  std::optional<std::span<const std::int64_t>> order;  // the rows to learn
  double* scores = nullptr;  // gets, for each of them, its progressive scores
  bool shuffled = false;     // the order is random, so there is no drift to follow and no horizon
};

class LinearModel {
 public:
  // `classes` is 0 for regression.
  LinearModel(Index features, Index classes, ModelOptions options)
      : options_(std::move(options)), current_(features, classes, options_) {}

  Index features() const { return current_.features(); }
  Index classes() const { return current_.classes(); }
  Index outputs() const { return current_.outputs(); }
  Index rows() const { return current_.rows(); }
  Index skipped() const { return current_.skipped(); }
  Layout layout() const { return current_.layout(); }
  const ModelOptions& options() const { return options_; }

  // An interruption keeps the rows completed.
  void learn(const LabelledRows& input, const InterruptCheck& check = {});

  // `entries` counts the numbers that the rows store.
  Matrix scores(const Rows& rows, double entries, const InterruptCheck& check = {});
  Matrix coefficients();
  Vector intercepts();

  void grow(Index features, Index classes);
  void merge(LinearModel& other);
  std::unique_ptr<LinearModel> copy();
  void transfer(const Archive& archive);

 private:
  void check_width(const Rows& rows) const;
  void check_input(const LabelledRows& input, const InterruptCheck& check) const;
  void learn_in_order(const LabelledRows& input, const InterruptCheck& check);
  void advance_lagging();
  void drop_lagging();

  ModelOptions options_;
  StreamingModel current_;
  std::optional<StreamingModel> lagging_;
  KeptRows late_;  // the rows from `arrived_` on are those that `lagging_` lacks
  Index arrived_ = 0;
  std::optional<Predictor> predictor_;  // until the model next changes
};

}  // namespace varinorm
