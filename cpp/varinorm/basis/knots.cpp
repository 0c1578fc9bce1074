#include "varinorm/basis/knots.h"

#include <numbers>

#include "varinorm/base/saved_lists.h"
#include "varinorm/features/block_choice.h"
#include "varinorm/features/column.h"
#include "varinorm/features/deviations.h"

namespace varinorm {
namespace {

constexpr Index kSortedCells = 2048;  // enough for quantiles

// Those that would share a full matrix, so that the basis costs in proportion to the linear part.
std::vector<Index> candidates(const Rows& rows) {
  std::vector<double> counts(rows.width());
  for (Index t = 0; t < rows.count(); ++t)
    rows.for_each(t, [&](Index i, double cell) { counts[i] += cell != 0; });
  std::vector<Sighted> sighted;
  for (Index i = 0; i < rows.width(); ++i) {
    if (counts[i] > 0) sighted.push_back({i + 1, counts[i]});
  }
  const auto count = static_cast<double>(rows.count());
  std::vector<Index> columns =
      choose_block(sighted, count, block_allowance(count_often(sighted, count)));
  columns.erase(columns.begin());
  for (Index& column : columns) --column;
  std::ranges::stable_sort(columns, {}, [&](Index i) { return -counts[i]; });
  columns.resize(std::min(std::ssize(columns), Knots::kMostInputs));
  std::ranges::sort(columns);
  return columns;
}

// Calls visit(j, cell) for each of the listed columns, which ascend.
template <class Visit>
void for_each_listed(const Rows& rows, Index t, std::span<const Index> columns, Visit&& visit) {
  const Index count = std::ssize(columns);
  if (!rows.sparse()) {
    return rows.with_cells(t, [&](const auto* cells, auto stride) {
      for (Index j = 0; j < count; ++j) visit(j, double{cells[columns[j] * stride]});
    });
  }
  Index j = 0;
  rows.for_each(t, [&](Index i, double cell) {
    for (; j < count && columns[j] <= i; ++j) visit(j, columns[j] == i ? cell : 0);
  });
  for (; j < count; ++j) visit(j, 0.0);
}

// An even sample of each column, with its extremes. One that is mostly zero keeps all of its other
// cells.
std::vector<std::vector<double>> sorted_cells(const Rows& rows, std::span<const Index> columns) {
  std::vector<std::vector<double>> cells(columns.size());
  for (Index t = 0; t < rows.count(); ++t) {
    for_each_listed(rows, t, columns, [&](Index j, double cell) {
      if (cell != 0) cells[j].push_back(cell);
    });
  }
  for (auto& column : cells) {
    const Index filled = std::ssize(column), step = ceil_div(filled, kSortedCells);
    const auto [least, most] = std::ranges::minmax(column);
    for (Index i = 0; i < filled; i += step) column[i / step] = column[i];
    column.resize(ceil_div(filled, step));
    if (step > 1) column.insert(column.end(), {least, most});
    column.resize(column.size() + ceil_div(rows.count() - filled, step), 0);
    sort_and_tame(column);
  }
  return cells;
}

}  // namespace

void sort_and_tame(std::vector<double>& cells) {
  std::ranges::sort(cells);
  std::vector<double> scratch = cells;
  std::span sizes(scratch);
  const Column column = Column::calibrated(sizes, true);
  for (double& cell : cells) {
    const double deviation = cell - column.centre;
    if (column.is_tie(deviation)) {
      cell = column.centre;
    } else if (std::abs(deviation) > column.reach) {
      cell = column.centre + std::copysign(column.reach, deviation);
    }
  }
}

Knots::Knots(const Rows& rows, Index ramps) {
  const std::vector<Index> columns = candidates(rows);
  const auto cells = sorted_cells(rows, columns);
  const Index numeric = std::ranges::count_if(cells, [](const auto& sorted) {
    return *std::ranges::upper_bound(sorted.begin(), sorted.end() - 1, sorted[0]) < sorted.back();
  });
  const auto resolved = static_cast<Index>(std::cbrt(rows.count()));
  const Index segments =
      std::clamp<Index>(std::min(resolved, ramps / std::max<Index>(numeric, 1)), 2, kMost - 1);
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (cells[j].front() < cells[j].back()) add(columns[j], cells[j], segments);
  }
}

void Knots::add(Index column, const std::vector<double>& sorted, Index segments) {
  std::vector<double> knots;
  std::ranges::unique_copy(sorted, std::back_inserter(knots));
  if (std::ssize(knots) > segments + 1) {
    // A value that fills much of the column takes only one segment's share of the cells.
    const Index most = ceil_div(std::ssize(sorted), std::min(2 * segments, std::ssize(knots)));
    std::vector<double> cells;
    for (Index i = 0; i < std::ssize(sorted); ++i) {
      if (i < most || sorted[i - most] != sorted[i]) cells.push_back(sorted[i]);
    }
    // Closer in the tails, where few cells span a long way.
    knots.clear();
    for (Index k = 0; k <= segments; ++k) {
      const double even = static_cast<double>(k) / static_cast<double>(segments);
      const double share = std::lerp(even, (1 - std::cos(std::numbers::pi * even)) / 2, 2.0 / 3);
      const double knot = cells[std::lround(share * static_cast<double>(cells.size() - 1))];
      if (knots.empty() || knots.back() < knot) knots.push_back(knot);
    }
  }
  const Index input = inputs(), count = std::ssize(knots);
  columns_.push_back(column);
  counts_.push_back(count);
  knots_.conservativeResizeLike(Matrix::Constant(input + 1, kMost, INFINITY));
  levels_.conservativeResizeLike(Matrix::Zero(input + 1, kMost));
  std::ranges::copy(knots, &knots_(input, 0));

  const auto shares = [&](const std::vector<double>& values) -> Eigen::ArrayXd {
    return (Eigen::Map<const Eigen::ArrayXd>(values.data(), std::ssize(values)) / 2 -
            knots[0] / 2) /
           (knots.back() / 2 - knots[0] / 2);
  };
  const Eigen::ArrayXd cells = shares(sorted);
  Eigen::ArrayXd levels = shares(knots) - cells.mean();
  // A standard score with its tails drawn in. An indicator keeps its own size, however rare.
  if (count > 2)
    levels = 2 * (levels / (2 * std::sqrt((cells - cells.mean()).square().mean()))).asinh();
  levels_.row(input).head(count) = levels;
}

void Knots::positions(const Rows& rows, Index t, double* out) const {
  for_each_listed(rows, t, columns_, [&](Index j, double cell) { out[j] = position(j, cell); });
}

void Knots::transfer(const Archive& archive, Index features) {
  Index count = inputs();
  archive.field("inputs", count, kMostInputs);
  transfer_list(archive, "columns", columns_, count, 0, static_cast<double>(features - 1));
  archive.require(std::ranges::adjacent_find(columns_, std::greater_equal()) == columns_.end(),
                  "columns");
  transfer_list(archive, "counts", counts_, count, 2, kMost);
  knots_.resize(count, kMost);
  levels_.resize(count, kMost);
  archive.block("knots", knots_);
  archive.block("levels", levels_);
}

}  // namespace varinorm
