// The passes over standardised rows: the sums of least squares, or a loss and its derivatives.
#pragma once

#include "varinorm/batch/block_sum.h"
#include "varinorm/batch/design.h"
#include "varinorm/batch/smooth_loss.h"

namespace varinorm {

// Of the weighted rows, each followed by its targets. Every column is in the block.
struct SquaresRequest {
  static constexpr Index kKind = 2;
  using Sums = BlockSum;

  Costs costs() const;
  BlockSum empty_sums() const { return {width(), room}; }
  Index width() const { return design->block() + design->scaling.targets; }
  void add(BlockSum& sum, const Stretch& stretch) const;
  void transfer(const Archive& archive);

  std::shared_ptr<Design> design = std::make_shared<Design>();
  Index room = BlockSum::kAsGram;
};

// Sums over the rows. The loss and its gradient are also summed over the folds' models, whereas
// spread and curvature are their means.
struct Slopes {
  void merge(Slopes& other);
  void transfer(const Archive& archive);

  double loss = 0, plain_loss = 0, held_out_loss = 0, spread = 0, curvature = 0, pearson = 0;
  Matrix gradient;
  BlockSum block;   // these two make the sum of curvature * z z', if it was asked for
  Vector diagonal;  // outside the block
};

// Several models share a pass, since a few more columns in a thin product cost little. Model f
// holds out fold f of the rows.
struct SlopesRequest {
  static constexpr Index kKind = 3, kFolds = 8;
  using Sums = Slopes;

  Index models() const { return std::max<Index>(folds, 1); }
  Costs costs() const;
  Slopes empty_sums() const;
  void add(Slopes& slopes, const Stretch& stretch) const;
  void transfer(const Archive& archive);

  std::shared_ptr<Design> design = std::make_shared<Design>();
  SmoothLoss loss;
  Matrix points;     // a row for each coordinate; each model's outputs are adjacent columns
  Index folds = 0;   // 0 for one model, which holds out nothing
  Index target = 0;  // the one that is fitted
  Index seed = 0;
  double counted_above = INFINITY;  // a heavier row is shared among the folds
  bool single = false;              // the precision of the products

  bool with_curvature = false;
  Index room = BlockSum::kAsGram;
  // A row whose curvature * |z|^2 is less enters the block with the chance of their ratio.
  double sure_curvature = 0;
};

}  // namespace varinorm
