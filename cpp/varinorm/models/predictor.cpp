#include "varinorm/models/predictor.h"

#include "varinorm/base/pool.h"
#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

// A block of rows stays in cache, and a round of blocks lies between two looks at Ctrl-C.
constexpr Index kBlockCells = 1 << 15, kLeastBlock = 64, kRound = 16;

}  // namespace

void Predictor::score(const Rows& rows, MatrixSpan out, const InterruptCheck& check) const {
  const Index cells = (rows.count() > 0 ? rows.entries(0) : 0) + out.cols();
  const Index block = std::max(kLeastBlock, round_up(kBlockCells / cells, 8));
  for (Index start = 0; start < rows.count(); start += kRound * block) {
    const Index end = std::min(start + kRound * block, rows.count());
    parallel_for(ceil_div(end - start, block), [&](Index i) {
      const Index first = start + i * block, count = std::min(block, end - first);
      score_block(rows.slice(first, count), out.middleRows(first, count));
    });
    // A NaN or an infinity anywhere in a row reaches its scores.
    for (Index t = start; t < end; ++t) {
      if (!std::isfinite(out(t, 0))) rows.checked_length(t, "X");
    }
    if (check) check();
  }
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
