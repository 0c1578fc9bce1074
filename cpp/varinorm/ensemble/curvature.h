// A matrix M in the one form that every preconditioner can give and take:
//
//   M = diag(diagonal) + B on the members' coordinates,
//
// where the block B is `gram` (its upper triangle), or else rows' rows.
#pragma once

#include <span>
#include <vector>

#include "varinorm/base/types.h"

namespace varinorm {

struct Curvature {
  bool has_gram() const { return gram.size() > 0; }
  Index block_size() const { return std::ssize(members); }

  void scale(double factor);
  Vector whole_diagonal() const;
  // The upper triangle of M on the members.
  Matrix block() const;
  // With other members. Those that leave keep only their diagonal.
  Curvature regrouped(std::span<const Index> chosen) const;

  Vector diagonal;
  std::vector<Index> members;
  Matrix gram, rows;
};

// 0, 1, ..., count - 1.
std::vector<Index> first_indices(Index count);

}  // namespace varinorm
