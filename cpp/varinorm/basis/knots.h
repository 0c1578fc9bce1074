// The columns that a basis reads, each cut into segments at quantiles of the kept rows. A cell's
// position is its segment plus the share of that segment below it, so it has no unit and is
// bounded whatever the cell holds.
#pragma once

#include "varinorm/features/kept_rows.h"

namespace varinorm {

// Sorts the cells, and draws in those that lie far beyond all the others.
void sort_and_tame(std::vector<double>& cells);

class Knots {
 public:
  static constexpr Index kMost = 24, kMostInputs = 1024;  // knots of an input, and inputs

  Knots() = default;
  // At most `ramps` segments in all, unless that leaves an input fewer than two.
  Knots(const Rows& rows, Index ramps);

  Index inputs() const { return std::ssize(columns_); }
  const std::vector<Index>& columns() const { return columns_; }  // ascending
  Index count(Index input) const { return counts_[input]; }
  double at(Index input, Index knot) const { return knots_(input, knot); }
  // For each knot, a value of about unit size that keeps the shape of the input's cells.
  const Matrix& levels() const { return levels_; }

  double position(Index input, double cell) const {
    const double* knots = &knots_(input, 0);
    Index below = 0;
    for (Index k = 0; k < kMost; ++k) below += knots[k] <= cell;
    const Index k = std::clamp<Index>(below - 1, 0, counts_[input] - 2);
    // Halves, whose difference cannot overflow.
    const double share = (cell / 2 - knots[k] / 2) / (knots[k + 1] / 2 - knots[k] / 2);
    return static_cast<double>(k) + (share > 0 ? std::min(share, 1.0) : 0);
  }
  void positions(const Rows& rows, Index t, double* out) const;

  bool operator==(const Knots& other) const {
    return columns_ == other.columns_ && knots_ == other.knots_;
  }
  void transfer(const Archive& archive, Index features);

 private:
  void add(Index column, const std::vector<double>& sorted, Index segments);

  std::vector<Index> columns_, counts_;
  Matrix knots_{0, kMost}, levels_{0, kMost};  // spare knots are infinite
};

// Of values at the knots.
template <class Scalar>
Scalar interpolate(const Scalar* values, Scalar position) {
  const int k = std::min<int>(static_cast<int>(position), Knots::kMost - 2);
  return values[k] + (position - static_cast<Scalar>(k)) * (values[k + 1] - values[k]);
}

}  // namespace varinorm
