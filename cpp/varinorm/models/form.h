// A way to hold and learn a linear model's point, in the scaler's coordinates.
#pragma once

#include <span>
#include <vector>

#include "varinorm/ensemble/committee.h"
#include "varinorm/features/coordinate_change.h"
#include "varinorm/features/scaler.h"

namespace varinorm {

// Standardised rows that wait to be learned: in `dense`, or in `entries` for a sparse form.
struct Batch {
  struct Entry {
    Index coordinate;
    double value;
  };

  Index count() const { return static_cast<Index>(examples.size()); }
  std::span<const Entry> row(Index t) const {
    return {entries.data() + (t > 0 ? ends[t - 1] : 0), entries.data() + ends[t]};
  }
  void clear() {
    examples.clear();
    entries.clear();
    ends.clear();
    destinations.clear();
  }
  // Grows by doubling, so that a model fed single rows holds no block of them.
  void make_room(Index most, Index width, Index outputs) {
    const Index rows = std::min(2 * count() + 1, most);
    dense.conservativeResize(rows, width);
    predictions.resize(rows, outputs);
  }

  std::vector<Example> examples;
  Matrix dense;
  std::vector<Entry> entries;
  std::vector<std::size_t> ends;
  Matrix predictions;                 // the form writes each row's scores from just before it
  std::vector<double*> destinations;  // where the caller wants them, or null
};

class Form {
 public:
  virtual ~Form() = default;

  virtual bool sparse() const { return false; }

  // Returns the most rows that the batch should have. Whatever may fail, as a projection may, is
  // done here, before the scaler has seen them.
  virtual Index begin_batch() = 0;
  virtual void learn(Batch& batch) = 0;

  // Whether the form can restate what it has learned when a column's unit grows. It then learns
  // every cell in full, and discounts a barely seen column's coefficient instead.
  virtual bool restates() const { return false; }
  // The unit has grown by `ratio`. Returns the weight of the row that restores the column's floor.
  virtual double restate(Index /*coordinate*/, double /*ratio*/) { return 0; }

  // Whether `learn` writes the predictions, and the point can be read at no cost.
  virtual bool predicts() const { return true; }

  // Brings the point up to date, for the two readers below.
  virtual void prepare() = 0;
  virtual double coefficient(Index feature, Index output) const = 0;  // in the user's units
  virtual double score_at_centre(Index output) const = 0;             // in the scaler's

  // Forgets everything. The scaler has been calibrated afresh.
  virtual void restart() = 0;
  // The scaler has grown already.
  virtual void grow(Index outputs) = 0;
  // `other` was made with the same options.
  virtual void merge(Form& other, const CoordinateChange& change) = 0;
  virtual void transfer(const Archive& archive) = 0;
};

}  // namespace varinorm
