// A linear model that learns raw rows in one pass, and gives its results in the user's units:
//
//   row -> warm-up -> standardiser -> batch -> form.
//
// Rows wait in the batch until it is full or `finish` is called. Units change only at fixed counts
// of rows, so that how the rows are split among calls changes nothing but the rounding.
#pragma once

#include "varinorm/features/column_moments.h"
#include "varinorm/features/warm_up.h"
#include "varinorm/models/batch_fit.h"
#include "varinorm/models/class_counts.h"
#include "varinorm/models/uncertainty.h"

namespace varinorm {

class StreamingModel {
 public:
  // `classes` is 0 for regression. The options must outlive the model.
  StreamingModel(Index features, Index classes, const ModelOptions& options);
  StreamingModel(const StreamingModel&) = delete;
  StreamingModel& operator=(const StreamingModel&) = delete;

  Index features() const { return standardizer_.features(); }
  Index classes() const { return classes_; }
  Index outputs() const { return options_.outputs(classes_); }
  Index rows() const { return given_ - skipped_; }
  Index skipped() const { return skipped_; }  // as outliers
  Shape shape() const { return form_->shape(); }
  const ClassCounts& class_counts() const { return class_counts_; }

  void start_at(BatchFit fit);

  // The row has been checked. `scores` is null, or gets the row's scores from just before it, by
  // the time that `finish` returns.
  void learn(const Rows& rows, Index t, const Example& example, double* scores);
  void prefetch(const Rows& rows, Index t) const {
    if (batch_.sparse) standardizer_.prefetch(rows, t);
  }
  bool between_batches() const { return batch_.count() == 0; }
  void flush();   // learns the batch
  void finish();  // and whatever the warm-up has only kept

  // `prepare` comes before the three readers.
  void prepare(Aim aim);
  void score_row(const Rows& rows, Index t, double* out) const;
  Matrix coefficients() const;
  Vector intercepts() const;

  Uncertainty uncertainty(const Rows& rows, RowKind kind, const InterruptCheck& check);
  Matrix column_moments() const { return moments_.read(standardizer_); }

  // New columns and classes come last.
  void grow(Index features, Index classes);
  void permute(std::span<const Index> places);  // feature i becomes places[i]
  void merge(StreamingModel& other);
  void become(StreamingModel& other);
  void transfer(const Archive& archive);

 private:
  void adopt(std::unique_ptr<Form> form, Layout layout);
  void choose_form();
  void check_alike(const StreamingModel& other) const;
  void replay();
  bool drop_outliers();
  bool screen(const Rows& rows, Index t, const Example& example);
  void enqueue(const Example& example, bool calibrated_on, double* scores);
  void change_units();

  const ModelOptions& options_;
  Index classes_;
  Layout layout_;
  Standardizer standardizer_;
  ColumnMoments moments_;
  WarmUp warm_up_;
  std::unique_ptr<Form> form_;
  ClassCounts class_counts_;
  Index given_ = 0, skipped_ = 0;
  Index until_change_ = 0;  // rows, before the units that are due may change
  bool shuffled_ = false;   // as the last row was

  Deviations row_;
  Batch batch_;
  Index batch_size_ = 0;
  std::vector<double*> destinations_;  // of the batch's scores, or null
};

}  // namespace varinorm
