// What the bindings see of a linear model: whole calls, which are checked before any row is
// learned.
#pragma once

#include "varinorm/base/labelled_rows.h"
#include "varinorm/models/batch_fit.h"
#include "varinorm/models/predictor.h"
#include "varinorm/models/uncertainty.h"

namespace varinorm {

class LinearModel {
 public:
  // `classes` is 0 for regression.
  static std::unique_ptr<LinearModel> make(Index features, Index classes, ModelOptions options);
  virtual ~LinearModel() = default;

  virtual Index features() const = 0;
  virtual Index classes() const = 0;
  Index outputs() const { return options_.outputs(classes()); }
  Task task() const { return options_.task(classes()); }
  virtual LinearModel& without_intervals() { return *this; }
  virtual Index rows() const = 0;
  virtual Index skipped() const = 0;
  virtual Shape shape() const = 0;
  virtual Index basis_columns() const { return 0; }
  virtual std::optional<Index> absent_class() const { return std::nullopt; }
  const ModelOptions& options() const { return options_; }

  // An interruption keeps the rows completed.
  virtual void learn(const LabelledRows& input, const InterruptCheck& check = {}) = 0;
  virtual bool gives_stale_scores() const { return false; }
  // Replaces all that was learned, unless it fails or is interrupted. The options must mix.
  virtual void fit(Shards&, const FitOptions&, const InterruptCheck&) {}
  virtual std::optional<KeptRows> rows_unseen_by_basis() const { return std::nullopt; }

  // `entries` counts the numbers that the rows store.
  virtual Matrix scores(const Rows& rows, double entries, const InterruptCheck& check = {});
  // The output with the highest score, for each row.
  virtual std::vector<std::int64_t> choices(const Rows& rows, const InterruptCheck& check = {});
  virtual Uncertainty uncertainty(const Rows& rows, RowKind kind, const InterruptCheck& check) = 0;
  virtual Matrix column_moments() = 0;  // a row of means, and one of variances
  Matrix coefficients(const InterruptCheck& check = {});
  Vector intercepts(const InterruptCheck& check = {});

  // New columns and classes come last.
  virtual void grow(Index features, Index classes) = 0;
  // Feature i becomes feature places[i]. They are a permutation.
  void renumber(std::span<const std::int64_t> places);
  // `classes` has this model's class for each of the other's.
  void merge(LinearModel& other, std::span<const std::int64_t> classes);
  virtual std::unique_ptr<LinearModel> copy() = 0;
  virtual void transfer(const Archive& archive) = 0;

 protected:
  explicit LinearModel(ModelOptions options) : options_(std::move(options)) {}

  LinearModel& operator=(LinearModel&&) = default;
  LinearModel(const LinearModel&) = default;

  // `prepare` comes before the three readers.
  virtual void prepare(const InterruptCheck& check) = 0;
  virtual void score_row(const Rows&, Index, double*) const {}  // for `scores`
  virtual Matrix prepared_coefficients() const = 0;
  virtual Vector prepared_intercepts() const = 0;

  virtual void permute(std::span<const Index> places) = 0;
  // The options are the same.
  virtual void absorb(LinearModel& other, std::span<const std::int64_t> classes) = 0;

  ModelOptions options_;
  std::optional<Predictor> predictor_;  // whoever changes the model drops it
};

}  // namespace varinorm
