#include "varinorm/stores/row_store.h"

#include "varinorm/kernels/simd.h"

namespace varinorm {

void RowStore::reserve_rows(Index capacity) {
  gram_.setZero(capacity, round_up(capacity, simd::kLine));
  for (Vector* values : {&weights_, &gains_, &growths_, &plain_leverages_}) {
    values->conservativeResizeLike(Vector::Zero(capacity));
  }
}

void RowStore::solve_rows(MatrixSpan rows) {
  for (auto row : rows.rowwise()) solve(row.transpose(), row.transpose());
}

void RowStore::start_block(Index eliminate_from, Index first, Index end, double growth) {
  eliminate_from_ = eliminate_from;
  first_ = turn_ = first;
  end_ = end;
  growth_ = growth;
  for (Index t = first; t < end; ++t) plain_leverages_[t] = gram_(t, t);
  for (Index t = eliminate_from + 1; t <= first; ++t) eliminate_earlier_rows(t);
}

bool RowStore::absorb(double weight) {
  weights_[turn_] = weight;
  gains_[turn_] = weight / (1 + weight * leverage());
  growths_[turn_] = growth_ += std::max(weight, -gains_[turn_]) * plain_leverages_[turn_];
  if (++turn_ == end_ || !(growth_ <= most_growth_)) return false;
  eliminate_earlier_rows(turn_);
  return true;
}

// K(row, :) -= sum over s < row of gain_s K(s, row) K(s, :), from the diagonal on.
void RowStore::eliminate_earlier_rows(Index row) {
  using namespace simd;
  constexpr int kPacks = 6;
  const Index stride = gram_.cols();
  for (Index col = row / kLanes * kLanes; col < end_; col += kPacks * kLanes) {
    with_constant<kPacks>(ceil_div(end_ - col, kLanes), [&](auto packs) {
      Pack sums[packs()];
      unroll<packs()>([&](int p) { sums[p] = load(&gram_(row, col + p * kLanes)); });
      const double* earlier = &gram_(eliminate_from_, 0);
      for (Index s = eliminate_from_; s < row; ++s, earlier += stride) {
        const Pack scale = splat(-gains_[s] * earlier[row]);
        unroll<packs()>(
            [&](int p) { sums[p] = fma(scale, load(earlier + col + p * kLanes), sums[p]); });
      }
      unroll<packs()>([&](int p) { store(&gram_(row, col + p * kLanes), sums[p]); });
    });
  }
}

}  // namespace varinorm
