// A small network whose last units, g, are the nonlinear columns:
//
//   u_j = curve_j(position of input j),   h = f(u W_0),   g = f(h W_1),   scores = g W_2,
//
// where each curve is linear between the knots, and f is a leaky rectifier. Unit 0 of u, h and g is
// the constant 1. A row's units are the same to the bit in whatever company it comes.
#pragma once

#include <array>

#include "varinorm/basis/knots.h"
#include "varinorm/batch/smooth_loss.h"

namespace varinorm {

using Singles = MatrixOf<float>;

struct Network {
  static constexpr Index kLayers = 3, kPack = 16;  // widths are whole packs, at any vector level
  static constexpr Index kWidestFirst = 128;
  static constexpr float kLeak = 1.0f / 32;

  // For a slab of rows: u, h, g and the scores.
  using Units = std::array<Singles, kLayers + 1>;

  bool empty() const { return outputs == 0; }
  Index hidden() const { return weights[1].cols(); }  // the width of g

  // For other knots or more units, with what has been learned so far. New weights are random.
  Network carried_over(const Knots& from, const Knots& to, Index hidden, Index outputs) const;

  Units make_units(Index rows) const;
  // Sets u in row r. `curves` are the knots' levels plus the bends.
  template <class Scalar>
  static void set_inputs(const Singles& curves, const Scalar* positions, Index r, Units& units) {
    for (Index j = 0; j < curves.rows(); ++j)
      units[0](r, j + 1) = interpolate(&curves(j, 0), static_cast<float>(positions[j]));
  }
  void forward(Units& units, Index rows) const;

  bool operator==(const Network& other) const;
  void transfer(const Archive& archive, Index inputs);

  Index outputs = 0;
  Singles bends;  // a row for each input: what training has added to its levels
  std::array<Singles, kLayers> weights;
};

}  // namespace varinorm
