// Bierman's update of M by w x x', with f = W x, alpha = 1 and b = 0. For each row j in turn:
//
//   take = -w f_j / alpha,  give = D_j f_j,
//   (W_j, b) = (W_j + take * b, b + give * W_j),
//   alpha' = alpha + w * give * f_j,  D_j *= alpha / alpha'.
//
// It ends with b = M^-1 x. A block runs these same updates, reordered so that a tile of W stays in
// registers while all of them pass over it.
//
// Columns of W are independent. Even so, threads first split it into an upper and a lower band of
// rows, as the other kernels do, since moving W between cores that share no cache costs as much as
// the update. The lower band takes over each group of columns, with its b, from the upper.
#include <atomic>
#include <thread>
#include <utility>

#include "varinorm/base/pool.h"
#include "varinorm/kernels/simd.h"
#include "varinorm/stores/inverse_factor.h"

namespace varinorm {
namespace {

using namespace simd;
using Eigen::internal::padd, Eigen::internal::pdiv, Eigen::internal::pfirst, Eigen::internal::pmax,
    Eigen::internal::pmul, Eigen::internal::pnegate;

constexpr Index kGroup = 32;  // columns at a time: their b stay in L1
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
EIGEN_ALWAYS_INLINE void rotate_tile(double* rows, Index column, double* carried,
                                     const double* rotations, Index updates,
                                     const double* upcoming) {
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

void InverseFactor::compute_rotations(MatrixSpan f, const VectorView& weights, Band band) {
  constexpr Index kChunk = 64;  // rows of f that stay in L1 while every update visits them
  constexpr int kLaterPacks = 6;
  const Index updates = weights.size();
  auto alphas = carried_.col(carried_.cols() - 1);

  for (Index top = band.begin; top < band.end; top += kChunk) {
    const Index rows = std::min(kChunk, band.end - top);
    double* diagonal = &diagonal_[top];
    for (Index i = 0; i < updates; ++i) {
      alignas(64) double take[kChunk], give[kChunk];
      const Pack weight = splat(weights[i]), least = splat(kLeastRemainder);
      Pack alpha = splat(alphas[i]);
      for (Index j = 0; j < rows; j += kLanes) {
        const Pack entries = gather(&f(top + j, i), f.outerStride(), kEachLane);
        const Pack weighted = pmul(weight, entries), given = pmul(load(diagonal + j), entries);
        const Pack terms = pmul(weighted, given), earlier = sums_before(terms);
        const Pack before = pmax(padd(alpha, earlier), least),
                   after = pmax(padd(before, terms), least);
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

// `resumes` if the band above has left its b in `directions`.
void InverseFactor::rotate_columns(Index left, Band band, bool resumes, MatrixSpan directions) {
  const Index updates = directions.rows(), width = std::min(kGroup, size() - left);
  alignas(64) double carried[kMostUpdates * kGroup];
  for (Index i = 0; i < updates; ++i) {
    for (Index col = 0; col < width; col += kLanes)
      store(carried + i * kGroup + col, resumes ? load(&directions(i, left + col)) : splat(0));
  }
  for (Index row = std::max(left, band.begin); row < band.end; row += kHeight) {
    const Index columns = std::min(width, row / 8 * 8 + 8 - left);
    const double* rotations = &rotations_[row / 8 * updates * 16 + row % 8];
    const double* upcoming = at(row + 8 < band.end ? row + 8 : row, left);
    for (Index col = 0; col < columns; col += kPacks * kLanes) {
      with_constant<kPacks>((columns - col) / kLanes, [&](auto packs) {
        rotate_tile<packs()>(at(row, left), col, carried + col, rotations, updates, upcoming);
      });
    }
  }
  for (Index i = 0; i < updates; ++i) {
    for (Index col = 0; col < width; col += kLanes)
      store(&directions(i, left + col), load(carried + i * kGroup + col));
  }
}

void InverseFactor::fold(MatrixSpan f, const VectorView& weights, MatrixSpan directions,
                         Index first_row, bool threaded) {
  const Index updates = weights.size(), width = round_up(updates, kLine);
  if (rotations_.size() < 2 * size() * updates) rotations_.resize(2 * size() * updates);
  if (carried_.rows() < width) carried_.resize(width, width + kLine);
  carried_.topRows(updates).setZero();
  carried_.col(carried_.cols() - 1).setOnes();
  identity_ = false;

  const Band whole{first_row / 8 * 8, size()};
  if (threaded && parts() > 1 && num_threads() > 1)
    return fold_in_bands(f, weights, directions, whole);
  compute_rotations(f, weights, whole);
  for (Index left = 0; left < size(); left += kGroup)
    rotate_columns(left, whole, false, directions);
}

// Each band has a crew of tasks, which share out its groups. A task waits only for earlier ones.
void InverseFactor::fold_in_bands(MatrixSpan f, const VectorView& weights, MatrixSpan directions,
                                  Band whole) {
  const Index middle = std::max(whole.begin, part_begin(parts() / 2));
  const Band bands[] = {{whole.begin, middle}, {middle, whole.end}};
  const Index crew = std::min<Index>(num_threads(), parts()) / 2;
  struct alignas(64) Progress {
    std::atomic<Index> steps{0};
    void await(Index least) const {
      for (int poll = 1; steps.load(std::memory_order_acquire) < least; ++poll) {
        if (poll % 512 == 0) std::this_thread::yield();
      }
    }
    void reach(Index step) { steps.store(step, std::memory_order_release); }
  } bands_ready, groups_done[kMostParts / 2];

  parallel_for(2 * crew, [&](Index task) {
    const Index level = task / crew, member = task % crew;
    if (member == 0) {
      bands_ready.await(level);
      compute_rotations(f, weights, bands[level]);
      bands_ready.reach(level + 1);
    }
    bands_ready.await(level + 1);
    // From the right, where the upper band has least to do.
    const Index groups = ceil_div(size(), kGroup);
    for (Index turn = member; turn < groups; turn += crew) {
      const Index left = (groups - 1 - turn) * kGroup;
      const bool shared = left < middle;
      if (level == 1 && shared) groups_done[member].await(turn + 1);
      if (level == 1 || shared)
        rotate_columns(left, bands[level], level == 1 && shared, directions);
      if (level == 0) groups_done[member].reach(turn + 1);
    }
  });
}

}  // namespace varinorm
