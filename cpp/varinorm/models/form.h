// A way to hold and learn a linear model's point, from standardised rows.
#pragma once

#include "varinorm/ensemble/preconditioner.h"
#include "varinorm/features/standardizer.h"

namespace varinorm {

class Form {
 public:
  virtual ~Form() = default;

  virtual Shape shape() const = 0;
  // Whether its batches are sparse.
  virtual bool sparse() const { return false; }

  // Returns the most rows that the batch should have. Whatever may fail, as a projection may, is
  // done here, before the standardiser has seen them.
  virtual Index begin_batch(bool shuffled) = 0;
  virtual void learn(Batch& batch) = 0;
  virtual void rescale(const UnitChanges& changes) = 0;

  // Whether `learn` writes the predictions, and the stale scores.
  virtual bool predicts() const { return true; }

  // Brings the point up to date, for the two readers below.
  virtual void prepare(Aim aim) = 0;
  virtual double coefficient(Index feature, Index output) const = 0;  // in the user's units
  virtual double score_at_centre(Index output) const = 0;             // in the standardiser's

  // Forgets everything. The standardiser has been calibrated afresh.
  virtual void restart() = 0;
  // The standardiser has grown already.
  virtual void grow(Index outputs) = 0;
  virtual void permute(std::span<const Index> coordinates) = 0;  // the new one of each
  // `other` was made with the same options.
  virtual void merge(Form& other, const CoordinateChange& change) = 0;
  virtual void transfer(const Archive& archive) = 0;
};

}  // namespace varinorm
