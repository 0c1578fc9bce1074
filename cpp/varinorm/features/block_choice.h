// Which columns share a full matrix, and which get only a diagonal. A column costs the block about
// as much in every row as the block is wide, and costs the diagonal only when it is sighted.
#pragma once

#include <algorithm>
#include <vector>

#include "varinorm/base/types.h"

namespace varinorm {

constexpr Index kWidestDense = 4096, kAutomaticSketch = 64;

// A column that is sighted in this share of the rows is in the block, however wide that is.
constexpr double kOften = 0.25;

// While no more columns than this have been sighted, all of them are in the block.
constexpr Index block_allowance(Index often) { return 128 + often + often / 2; }

struct Sighted {
  Index coordinate;
  double count;
};

inline Index count_often(const std::vector<Sighted>& columns, double rows) {
  return std::ranges::count_if(columns, [&](Sighted c) { return c.count >= kOften * rows; });
}

// Their coordinates, ascending, after the constant's.
inline std::vector<Index> choose_block(std::vector<Sighted> columns, double rows, Index allowance) {
  constexpr double kRowsPerColumn = 512, kByChance = 2, kMostClosed = 320, kRowsToClose = 6;
  const auto earns = [&](Sighted column, Index rank) {
    return column.count - kByChance >= rows * std::min((rank + 1) / kRowsPerColumn, kOften);
  };
  // A few hundred columns that have stopped growing in number gain enough from their correlations.
  const auto count = static_cast<double>(columns.size());
  const bool closed = count <= kMostClosed && kRowsToClose * count <= rows;
  if (std::ssize(columns) > allowance && !closed) {
    std::erase_if(columns, [&](Sighted column) { return !earns(column, 0); });
    std::ranges::sort(columns, {}, [](Sighted c) { return std::pair(-c.count, c.coordinate); });
    Index size = 0;
    while (size < std::ssize(columns) && earns(columns[size], size)) ++size;
    columns.resize(size);
  }
  std::vector<Index> members{0};
  for (const Sighted& column : columns) members.push_back(column.coordinate);
  std::ranges::sort(members);
  return members;
}

}  // namespace varinorm
