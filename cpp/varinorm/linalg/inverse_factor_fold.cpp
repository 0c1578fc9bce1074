// Bierman's update of M by w x x', with f = W x, alpha = 1 and b = 0. For each row j in turn:
//
//   take = -w f_j / alpha,  give = D_j f_j,
//   (W_j, b) = (W_j + take * b, b + give * W_j),
//   alpha' = alpha + w * give * f_j,  D_j *= alpha / alpha'.
//
// It ends with b = M^-1 x. A block runs these same updates, reordered so that a tile of W stays in
// registers while all of them pass over it. Columns of W are independent, and split among threads.
#include <utility>

#include "varinorm/linalg/inverse_factor.h"
#include "varinorm/linalg/pool.h"
#include "varinorm/linalg/simd.h"

namespace varinorm {
namespace {

using namespace simd;
using Eigen::internal::padd, Eigen::internal::pdiv, Eigen::internal::pfirst, Eigen::internal::pmul,
    Eigen::internal::pnegate;

constexpr Index kGroup = 64;  // columns a task: their b stay in L1
constexpr int kHeight = 4;
constexpr int kPacks = kLanes == 8 ? 4 : 2;

EIGEN_ALWAYS_INLINE void rotate(Pack& row, Pack& carried, Pack take, Pack give) {
  const Pack old = row;
  row = fma(take, carried, old);
  carried = fma(give, old, carried);
}

constexpr auto kEachLane = std::make_index_sequence<kLanes>();

template <std::size_t... Lane>
Pack gather(const double* from, Index stride, std::index_sequence<Lane...>) {
  return Pack{from[Index{Lane} * stride]...};
}

template <std::size_t... Lane>
Pack splat_last(Pack x, std::index_sequence<Lane...>) {
  return __builtin_shufflevector(x, x, (0 * Lane + kLanes - 1)...);
}

template <std::size_t Shift, std::size_t... Lane>
Pack shift_up(Pack x, std::index_sequence<Lane...>) {
  return __builtin_shufflevector(splat(0), x, (kLanes + Lane - Shift)...);
}

// Each lane gets the sum of the lanes before it.
Pack sums_before(Pack x) {
  x = shift_up<1>(x, kEachLane);
  if constexpr (kLanes > 2) x = padd(x, shift_up<1>(x, kEachLane));
  if constexpr (kLanes > 2) x = padd(x, shift_up<2>(x, kEachLane));
  if constexpr (kLanes > 4) x = padd(x, shift_up<kLanes / 2>(x, kEachLane));
  return x;
}

// Passes all the updates over kHeight rows by Packs packs of W, from the given column of a panel.
template <int Packs>
void rotate_tile(double* rows, Index column, double* carried, const double* rotations,
                 Index updates, const double* upcoming) {
  const auto entry = [&](int r, int p) {
    const Index lane = column + p * kLanes;
    return rows + (lane >> 3) * 64 + 8 * r + (lane & 7);
  };
  Pack tile[kHeight][Packs];
  unroll<kHeight * Packs>(
      [&](int i) { tile[i / Packs][i % Packs] = load(entry(i / Packs, i % Packs)); });
  unroll<kHeight * Packs>(
      [&](int i) { prefetch(upcoming + (entry(i / Packs, i % Packs) - rows)); });
  for (Index i = 0; i < updates; ++i, carried += kGroup, rotations += 16) {
    Pack b[Packs];
    unroll<Packs>([&](int p) { b[p] = load(carried + p * kLanes); });
    unroll<kHeight>([&](int r) {
      const Pack take = splat(rotations[r]), give = splat(rotations[8 + r]);
      unroll<Packs>([&](int p) { rotate(tile[r][p], b[p], take, give); });
    });
    unroll<Packs>([&](int p) { store(carried + p * kLanes, b[p]); });
  }
  unroll<kHeight * Packs>(
      [&](int i) { store(entry(i / Packs, i % Packs), tile[i / Packs][i % Packs]); });
}

// Passes one update down Packs packs of the later columns of f, which change as those of W do.
template <int Packs>
void rotate_later(double* f, Index f_stride, Index rows, double* carried, const double* take,
                  const double* give) {
  Pack b[Packs];
  unroll<Packs>([&](int p) { b[p] = load(carried + p * kLanes); });
  // Two rows at a time, so that only one addition waits for the b before it.
  for (Index j = 0; j < rows; j += 2, f += 2 * f_stride) {
    unroll<Packs>([&](int p) {
      double* at = f + p * kLanes;
      const Pack first = load(at), second = load(at + f_stride);
      const Pack given = pmul(splat(give[j]), first);
      store(at, fma(splat(take[j]), b[p], first));
      store(at + f_stride, fma(splat(take[j + 1]), fma(splat(give[j]), first, b[p]), second));
      b[p] = padd(b[p], fma(splat(give[j + 1]), second, given));
    });
  }
  unroll<Packs>([&](int p) { store(carried + p * kLanes, b[p]); });
}

}  // namespace

void InverseFactor::compute_rotations(MatrixSpan f, const VectorView& weights, Index first_row) {
  constexpr Index kChunk = 64;  // rows of f that stay in L1 while every update visits them
  constexpr int kLaterPacks = 6;
  const Index updates = weights.size(), width = round_up(updates, kLine);
  if (rotations_.size() < 2 * size() * updates) rotations_.resize(2 * size() * updates);
  if (carried_.rows() < width) carried_.resize(width, width + kLine);
  carried_.topRows(updates).setZero();
  auto alphas = carried_.col(carried_.cols() - 1);
  alphas.setOnes();

  for (Index top = first_row; top < size(); top += kChunk) {
    const Index rows = std::min(kChunk, size() - top);
    double* diagonal = &diagonal_[top];
    for (Index i = 0; i < updates; ++i) {
      alignas(64) double take[kChunk], give[kChunk];
      const Pack weight = splat(weights[i]);
      Pack alpha = splat(alphas[i]);
      for (Index j = 0; j < rows; j += kLanes) {
        const Pack entries = gather(&f(top + j, i), f.outerStride(), kEachLane);
        const Pack weighted = pmul(weight, entries), given = pmul(load(diagonal + j), entries);
        const Pack terms = pmul(weighted, given), earlier = sums_before(terms);
        const Pack before = padd(alpha, earlier), after = padd(before, terms);
        alpha = padd(alpha, splat_last(padd(earlier, terms), kEachLane));
        const Pack taken = pdiv(pnegate(weighted), before);
        double* saved = &rotations_[((top + j) / 8 * updates + i) * 16 + j % 8];
        store(saved, taken);
        store(take + j, taken);
        store(saved + 8, given);
        store(give + j, given);
        store(diagonal + j, pmul(load(diagonal + j), pdiv(before, after)));
      }
      alphas[i] = pfirst(alpha);
      for (Index col = (i + 1) / kLanes * kLanes; col < updates; col += kLaterPacks * kLanes) {
        with_constant<kLaterPacks>(ceil_div(updates - col, kLanes), [&](auto packs) {
          rotate_later<packs()>(&f(top, col), f.outerStride(), rows, &carried_(i, col), take, give);
        });
      }
    }
  }
}

void InverseFactor::rotate_columns(Index left, Index first_row, MatrixSpan directions) {
  const Index updates = directions.rows(), width = std::min(kGroup, size() - left);
  alignas(64) double carried[kMostUpdates * kGroup];
  for (Index i = 0; i < updates; ++i) std::fill_n(carried + i * kGroup, width, 0.0);
  for (Index row = std::max(left, first_row); row < size(); row += kHeight) {
    const Index columns = std::min(width, row / 8 * 8 + 8 - left);
    const double* rotations = &rotations_[row / 8 * updates * 16 + row % 8];
    const double* upcoming = at(row + 8 < size() ? row + 8 : row, left);
    for (Index col = 0; col < columns; col += kPacks * kLanes) {
      with_constant<kPacks>((columns - col) / kLanes, [&](auto packs) {
        rotate_tile<packs()>(at(row, left), col, carried + col, rotations, updates, upcoming);
      });
    }
  }
  for (Index i = 0; i < updates; ++i)
    std::copy_n(carried + i * kGroup, width, &directions(i, left));
}

void InverseFactor::fold(MatrixSpan f, const VectorView& weights, MatrixSpan directions,
                         Index first_row) {
  first_row = first_row / 8 * 8;
  compute_rotations(f, weights, first_row);
  const Index groups = ceil_div(size(), kGroup);
  if (size() * size() * weights.size() < 400'000) {
    for (Index group = 0; group < groups; ++group) {
      rotate_columns(group * kGroup, first_row, directions);
    }
  } else {
    // Groups on the left are the tallest: deal them to both ends, so that the short ones come last.
    parallel_for(groups, [&](Index task) {
      const Index group = 2 * task < groups ? 2 * task : 2 * (groups - 1 - task) + 1;
      rotate_columns(group * kGroup, first_row, directions);
    });
  }
  identity_ = false;
}

}  // namespace varinorm
