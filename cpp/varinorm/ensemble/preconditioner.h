// The experts' shared matrix M = ridge + sum c_t x_t x_t', however it is held.
// It plays their rounds, since how rows move the points depends on that.
//
// Points have a row for each coordinate, and kExperts columns for each output.
#pragma once

#include "varinorm/ensemble/curvature.h"
#include "varinorm/ensemble/experts.h"
#include "varinorm/ensemble/hidden_signal.h"
#include "varinorm/norms/metric.h"

namespace varinorm {

enum class Layout { kDense, kSketch, kDiagonal, kSplit };

// Of a dense block's factor. Once single, it may have been widened to double precision: in good
// time, or after rounding has held a ridge too high, with or without starting again.
enum class Precision { kDouble, kSingle, kWidened, kHampered, kRedone };

struct Shape {
  Layout layout;
  Index sketch, block;  // the directions that a sketch keeps, and the columns of the full block
  Precision precision = Precision::kDouble;
};

class Preconditioner : public Metric {
 public:
  // Only a dense M is all of that sum, so that lane 0 is the minimum of a quadratic.
  virtual Shape shape() const = 0;
  Layout layout() const { return shape().layout; }
  // Whether rows come as entries, and cost O(non-zeros).
  virtual bool sparse() const { return false; }
  // The share of the first ridge below which solves lose their digits, or 1 if it cannot change.
  virtual double least_ridge_share() const { return 1; }
  // The same for a matrix that holds the rounding of single precision, what that may be hiding, and
  // what the matrix does on hearing that it is much.
  virtual double least_resolved_share() const { return 0; }
  virtual HiddenSignal* hidden_signal() { return nullptr; }
  virtual void give_up_single() {}
  // Coordinates that are not in use have learned nothing.
  virtual bool in_use(Index /*coordinate*/) const { return true; }

  virtual std::span<const Index> used() const { return {}; }  // a list of them, if one is kept

  // The part of M whose ridge may change, and its coordinates unless that is all of M.
  virtual Preconditioner& block() { return *this; }
  virtual std::span<const Index> members() const { return {}; }

  // Fewer rows than this in a batch waste some of its work. Asked just after a snapshot.
  virtual Index whole_block() const { return 1; }
  // How many of the rows on offer to gather for the next `learn`.
  virtual Index block_rows(Index offered) const = 0;

  // Plays some of the batch's rows from `first` on, and returns how many. It stops when the bettor
  // must restart.
  virtual Index learn(Batch& batch, Index first, Experts& experts, MatrixSpan points) = 0;

  // Between batches. Returns whether coordinates have moved into or out of the block.
  virtual bool regroup() { return false; }

  // Keeps the points as they are now, for the experts' judge. No rows at all drop the snapshot.
  virtual void snapshot(const MatrixView& points) = 0;

  // Divides coordinates of every row so far, and of the ridge's root. The diagonal then gains
  // `increments`, one for each change, which make the ridge what it was.
  virtual void rescale(std::span<const UnitChange> changes, const Vector& increments) = 0;
  // The diagonal of M less the rows that it holds. A unit that falls must magnify none of it.
  virtual double under_rows(Index /*coordinate*/, double ridge) const { return ridge; }
  virtual void add_ridge(const VectorView& increments) = 0;  // which may be negative

  // points -= M^-1 F, where F has the rows of `forces` at these coordinates, and zeros elsewhere.
  virtual void subtract_solved(std::span<const Index> coordinates, const Matrix& forces,
                               MatrixSpan points) = 0;

  virtual Vector inverse_diagonal() const = 0;      // of M^-1
  virtual Vector leverages(const Batch& rows) = 0;  // z' M^-1 z. The examples only count the rows

  // The first two are in the form of rows. `assign` follows a `reset`, and a coordinate outside the
  // block whose diagonal is just that ridge is not in use.
  virtual Curvature curvature() const = 0;
  virtual void add(const Curvature& more) = 0;
  virtual void assign(const Curvature& whole) = 0;

  // The bettor's lane of the points has been set from outside.
  virtual void leaders_replaced(const MatrixView& /*points*/) {}

  // `often` columns are expected to be sighted in many of the rows.
  virtual void reset(double ridge, Index often) = 0;
  virtual void grow(Index dimension, Index outputs, double ridge) = 0;
  virtual void transfer(const Archive& archive, std::span<const Index> used) = 0;
};

// What a snapshot's coordinate is multiplied by.
inline double snapshot_factor(const UnitChange& change) {
  return change.ratio < UnitChange::kForget ? change.ratio : 0;
}

}  // namespace varinorm
