// Bierman's update of M by w x x', with f = W x, alpha = 1 and b = 0. For each row j in turn:
//
//   take = -w f_j / alpha,  give = D_j f_j,
//   (W_j, b) = (W_j + take * b, b + give * W_j),
//   alpha' = alpha + w * give * f_j,  D_j *= alpha / alpha'.
//
// It ends with b = M^-1 x. A block runs these same updates, reordered so that a tile of W stays in
// registers while all of them pass over it. Columns of W are independent, and split among threads.
#include "varinorm/linalg/inverse_factor.h"
#include "varinorm/linalg/pool.h"
#include "varinorm/linalg/simd.h"

namespace varinorm {
namespace {

using namespace simd;

constexpr Index kGroup = 64;  // columns a task: their b stay in L1
constexpr int kHeight = 4;
constexpr int kPacks = kLanes == 8 ? 4 : 2;

EIGEN_ALWAYS_INLINE void rotate(Pack& row, Pack& carried, Pack take, Pack give) {
  const Pack old = row;
  row = fma(take, carried, old);
  carried = fma(give, old, carried);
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
  for (Index j = 0; j < rows; ++j, f += f_stride) {
    unroll<Packs>([&](int p) {
      Pack row = load(f + p * kLanes);
      rotate(row, b[p], splat(take[j]), splat(give[j]));
      store(f + p * kLanes, row);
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
      alignas(64) double column[kChunk], before[kChunk], after[kChunk], take[kChunk], give[kChunk];
      const double weight = weights[i];
      double alpha = alphas[i];
      for (Index j = 0; j < rows; ++j) {
        const double entry = column[j] = f(top + j, i);
        before[j] = alpha;
        after[j] = alpha += (weight * entry) * (diagonal[j] * entry);
      }
      alphas[i] = alpha;
      for (Index j = 0; j < rows; j += 8) {
        double* saved = &rotations_[((top + j) / 8 * updates + i) * 16];
        line(saved) = line(take + j) = -weight * line(column + j) / line(before + j);
        line(saved + 8) = line(give + j) = line(diagonal + j) * line(column + j);
        line(diagonal + j) *= line(before + j) / line(after + j);
      }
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
