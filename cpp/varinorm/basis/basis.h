// Columns that are added in front of a row's own, so that a linear model can fit curves.
//
//   additive   a ramp over each segment of each input with three knots or more;
//   nonlinear  the last hidden units of a network that is trained on the kept rows.
#pragma once

#include "varinorm/basis/training.h"

namespace varinorm {

enum class BasisKind { kLinear, kAdditive, kNonlinear };

class Basis {
 public:
  // One without columns. It will never have more than `most`.
  Basis(BasisKind kind, Index most) : kind_(kind), most_(most) {}

  Index size() const { return size_; }
  const Knots& knots() const { return knots_; }

  // A basis for these rows, which goes on from this one's network.
  Basis rebuilt(const TrainingRows& rows, const Family& family, Index outputs, Index draws,
                const InterruptCheck& check) const;

  // `out` has a row for each row, and size() columns.
  void evaluate(const Rows& rows, MatrixSpan out) const;

  bool operator==(const Basis& other) const {
    return knots_ == other.knots_ && network_ == other.network_;
  }
  void transfer(const Archive& archive, Index features);

 private:
  void lay_out();
  void set_ramps(const Rows& rows, MatrixSpan out) const;
  void set_units(const Rows& rows, MatrixSpan out) const;

  BasisKind kind_;
  Index most_, size_ = 0;
  Knots knots_;
  Network network_;
  Singles curves_;
};

}  // namespace varinorm
