#include "varinorm/models/predictor.h"

#include <algorithm>
#include <atomic>

#include "varinorm/base/pool.h"
#include "varinorm/kernels/product.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

// A block of rows stays in cache, and a round of blocks lies between two looks at Ctrl-C.
constexpr Index kBlockCells = 1 << 15, kLeastBlock = 64, kRound = 16;

}  // namespace

// Calls task(first, count), which returns false if a score is not finite. A NaN or an infinity
// anywhere in a row reaches its scores.
template <class Task>
void Predictor::for_each_block(const Rows& rows, const InterruptCheck& check,
                               const Task& task) const {
  const Index cells = (rows.count() > 0 ? rows.entries(0) : 0) + by_feature_.cols();
  const Index block = std::max(kLeastBlock, round_up(kBlockCells / cells, 8));
  for (Index start = 0; start < rows.count(); start += kRound * block) {
    const Index end = std::min(start + kRound * block, rows.count());
    std::atomic<bool> finite = true;
    parallel_for(ceil_div(end - start, block), [&](Index i) {
      const Index first = start + i * block;
      if (!task(first, std::min(block, end - first))) finite = false;
    });
    for (Index t = start; !finite && t < end; ++t) rows.checked_length(t, "X");
    if (check) check();
  }
}

void Predictor::score(const Rows& rows, MatrixSpan out, const InterruptCheck& check) const {
  for_each_block(rows, check, [&](Index first, Index count) {
    score_block(rows.slice(first, count), out.middleRows(first, count));
    return out.col(0).segment(first, count).allFinite();
  });
}

void Predictor::choose(const Rows& rows, std::span<std::int64_t> out, const InterruptCheck& check) {
  const Index features = by_feature_.rows(), outputs = by_feature_.cols();
  const bool single = rows.is_single() && rows.count() >= simd::kTileRows && outputs > simd::kLine;
  if (single && singles_.size() == 0) {
    singles_.setZero(features + 1, round_up(outputs, 2 * simd::kLine));
    singles_.topLeftCorner(features, outputs) = by_feature_.cast<float>();
    singles_.row(features).head(outputs) = intercepts_.cast<float>();
    largest_ = singles_.cwiseAbs().rowwise().maxCoeff();
  }
  for_each_block(rows, check, [&](Index first, Index count) {
    const Rows block = rows.slice(first, count);
    return single ? choose_in_single(block, &out[first]) : choose_block(block, &out[first]);
  });
}

bool Predictor::choose_block(const Rows& rows, std::int64_t* out) const {
  Matrix scores(rows.count(), by_feature_.cols());
  score_block(rows, scores);
  for (Index t = 0; t < rows.count(); ++t) {
    const double* row = &scores(t, 0);
    out[t] = (std::find(row, row + scores.cols(), scores.row(t).maxCoeff()) - row) % scores.cols();
  }
  return scores.col(0).allFinite();
}

// A row whose best two scores lie within the reach of rounding is scored again in double precision.
bool Predictor::choose_in_single(const Rows& rows, std::int64_t* out) const {
  const Index depth = singles_.rows(), outputs = by_feature_.cols();
  MatrixOf<float> cells(round_up(rows.count(), simd::kTileRows), depth);
  MatrixOf<float> scores = MatrixOf<float>::Zero(cells.rows(), singles_.cols());
  cells.bottomRows(cells.rows() - rows.count()).setZero();
  for (Index t = 0; t < rows.count(); ++t) {
    rows.for_each(
        t, [row = &cells(t, 0)](Index i, double value) { row[i] = static_cast<float>(value); });
    cells(t, depth - 1) = 1;
  }
  simd::add_thin_product(scores.data(), scores.rows(), scores.cols(), cells.data(), depth, 1,
                         singles_.data(), depth);
  const float rounding = static_cast<float>(depth + 2) * std::numeric_limits<float>::epsilon();
  bool finite = true;
  for (Index t = 0; t < rows.count(); ++t) {
    auto row = scores.row(t).head(outputs);
    const float best = row.maxCoeff(),
                reach = rounding * cells.row(t).cwiseAbs().dot(largest_) + 1e-30f;
    out[t] = (std::find(row.data(), row.data() + outputs, best) - row.data()) % outputs;
    row[out[t]] = -INFINITY;
    if (!(best - row.maxCoeff() > reach)) finite &= choose_block(rows.slice(t, 1), out + t);
  }
  return finite;
}

void Predictor::score_block(const Rows& rows, MatrixSpan out) const {
  if (out.cols() == 1) {
    const Eigen::Map<const Vector> coefficients(by_feature_.data(), by_feature_.rows());
    for (Index t = 0; t < rows.count(); ++t) out(t, 0) = rows.dot(t, coefficients) + intercepts_[0];
    return;
  }
  out.rowwise() = intercepts_.transpose();
  if (rows.sparse() || rows.count() == 1) {
    for (Index t = 0; t < rows.count(); ++t)
      rows.for_each(t, [&](Index i, double value) { out.row(t) += value * by_feature_.row(i); });
    return;
  }
  Matrix dense(rows.count(), rows.width());
  for (Index t = 0; t < rows.count(); ++t) rows.copy(t, 1, dense.row(t).transpose());
  add_product(out, dense, by_feature_);
}

}  // namespace varinorm
