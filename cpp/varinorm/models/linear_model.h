// A linear model that learns from raw rows in one pass. It checks its input, takes the rows through
// the scaler to its form, and gives the result back in the user's units.
//
// The scaler is calibrated on the first 27 rows, and before that on those so far (1, 3 or 9 of
// them, if they are wide). Each time the model starts again and replays them, so that no single row
// fixes a centre or a unit.
#pragma once

#include "varinorm/base/interrupt.h"
#include "varinorm/features/first_rows.h"
#include "varinorm/models/model_options.h"

namespace varinorm {

// The input of one call to `learn`.
struct Lesson {
  const Rows& rows;
  std::span<const double> targets;  // numbers, or class indices
  std::optional<std::span<const double>> weights;
  std::optional<std::span<const std::int64_t>> order;  // the rows to learn
  double* scores = nullptr;  // gets, for each of them, its scores from just before it
  bool stationary = false;   // the order is random
};

class LinearModel {
 public:
  // `classes` is 0 for regression.
  LinearModel(Index features, Index classes, ModelOptions options);
  LinearModel(const LinearModel&) = delete;
  LinearModel& operator=(const LinearModel&) = delete;

  Index features() const { return scaler_.features(); }
  Index classes() const { return classes_; }
  Index outputs() const { return outputs_for(classes_); }
  Index rows() const { return rows_; }
  Layout layout() const { return layout_; }
  const ModelOptions& options() const { return options_; }

  // Checks everything, then learns. An interruption keeps the rows completed.
  void learn(const Lesson& lesson, const InterruptCheck& check = {});

  // `entries` counts the numbers that the rows store.
  void scores(const Rows& rows, double entries, MatrixSpan out, const InterruptCheck& check = {});
  Matrix coefficients();
  Vector intercepts();

  // New columns and classes come last. A form that was chosen from the width follows the width.
  void grow(Index features, Index classes);

  void merge(LinearModel& other);
  std::unique_ptr<LinearModel> copy();
  void transfer(const Archive& archive);

 private:
  void adopt(std::unique_ptr<Form> form, Layout layout);
  void brief_scaler();

  void check_width(const Rows& rows) const;
  void check_lesson(const Lesson& lesson, const InterruptCheck& check) const;
  void check_target(double target, Index row) const;

  void learn_row(const Lesson& lesson, Index t);
  void catch_up();
  void enqueue(const Rows& rows, Index t, Example example, bool fresh, double* scores);
  void restate();
  void open_slot();
  void fill_slot(const Example& example, double* scores);
  void flush();
  void become(LinearModel& other);
  void learn_first_rows(const FirstRows& first, bool stationary);

  void prepare();  // to be read
  void score_row(const Rows& rows, Index t, double* out) const;

  ModelOptions options_;
  Index classes_;
  Layout layout_;
  Scaler scaler_;
  std::unique_ptr<Form> form_;
  Index rows_ = 0;
  bool stationary_ = false;  // as in the last lesson

  FirstRows first_;
  Index calibrated_on_ = 0, caught_up_ = 0;  // counts of the first rows

  Batch batch_;
  Index batch_size_ = 0;
};

}  // namespace varinorm
