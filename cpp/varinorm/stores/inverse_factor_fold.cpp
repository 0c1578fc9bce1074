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

constexpr Index kGroupLines = 4;  // of columns at a time: their b stay in L1
constexpr int kRotatedRows = 4;
constexpr int kPacks = kLanes == 8 ? 4 : 2;

template <class Scalar>
constexpr auto kEachLane = std::make_index_sequence<kLanesOf<Scalar>>();

template <class Scalar, std::size_t... Lane>
PackOf<Scalar> gather(const Scalar* from, Index stride, std::index_sequence<Lane...>) {
  return PackOf<Scalar>{from[Index{Lane} * stride]...};
}

template <class Values, std::size_t... Lane>
Values splat_last(Values x, std::index_sequence<Lane...>) {
  return __builtin_shufflevector(x, x, (0 * Lane + sizeof...(Lane) - 1)...);
}

template <std::size_t Shift, class Values, std::size_t... Lane>
Values shift_up(Values x, std::index_sequence<Lane...>) {
  return __builtin_shufflevector(Values{}, x, (sizeof...(Lane) + Lane - Shift)...);
}

// Each lane gets the sum of the lanes before it.
template <class Values, class Lanes>
Values sums_before(Values x, Lanes lanes) {
  x = shift_up<1>(x, lanes);
  if constexpr (Lanes::size() > 2) x += shift_up<1>(x, lanes);
  if constexpr (Lanes::size() > 2) x += shift_up<2>(x, lanes);
  if constexpr (Lanes::size() > 4) x += shift_up<4>(x, lanes);
  if constexpr (Lanes::size() > 8) x += shift_up<8>(x, lanes);
  return x;
}

// Passes all the updates over kRotatedRows rows by Packs packs of W, from the given column of a
// panel.
template <int Packs, class Scalar>
EIGEN_ALWAYS_INLINE void rotate_tile(Scalar* rows, std::size_t column, Scalar* carried,
                                     const Scalar* rotations, Index updates,
                                     const Scalar* upcoming) {
  constexpr std::size_t kWide = kLineOf<Scalar>, kWidth = kLanesOf<Scalar>;
  const auto entry = [&](int r, int p) {
    const std::size_t lane = column + p * kWidth;
    return rows + lane / kWide * 8 * kWide + kWide * r + lane % kWide;
  };
  PackOf<Scalar> tile[kRotatedRows][Packs];
  unroll<kRotatedRows * Packs>(
      [&](int i) { tile[i / Packs][i % Packs] = load(entry(i / Packs, i % Packs)); });
  unroll<kRotatedRows * Packs>(
      [&](int i) { prefetch(upcoming + (entry(i / Packs, i % Packs) - rows)); });
  for (Index i = 0; i < updates; ++i, carried += kGroupLines * kWide, rotations += 2 * kWide) {
    PackOf<Scalar> b[Packs];
    unroll<Packs>([&](int p) { b[p] = load(carried + p * kWidth); });
    unroll<kRotatedRows>([&](int r) {
      const auto take = splat<Scalar>(rotations[r]), give = splat<Scalar>(rotations[kWide + r]);
      unroll<Packs>([&](int p) {
        const auto old = tile[r][p];
        tile[r][p] = fma(take, b[p], old);
        b[p] = fma(give, old, b[p]);
      });
    });
    unroll<Packs>([&](int p) { store(carried + p * kWidth, b[p]); });
  }
  unroll<kRotatedRows * Packs>(
      [&](int i) { store(entry(i / Packs, i % Packs), tile[i / Packs][i % Packs]); });
}

// Passes one update down Packs packs of the later columns of f, which change as those of W do.
template <int Packs, class Scalar>
void rotate_later(Scalar* f, Index f_stride, Index rows, Scalar* carried, const Scalar* take,
                  const Scalar* give) {
  constexpr int kWidth = kLanesOf<Scalar>;
  PackOf<Scalar> b[Packs];
  unroll<Packs>([&](int p) { b[p] = load(carried + p * kWidth); });
  // Two rows at a time, so that only one addition waits for the b before it.
  for (Index j = 0; j < rows; j += 2, f += 2 * f_stride) {
    unroll<Packs>([&](int p) {
      Scalar* at = f + p * kWidth;
      const auto first = load(at), second = load(at + f_stride), gives = splat<Scalar>(give[j]);
      store(at, fma(splat<Scalar>(take[j]), b[p], first));
      store(at + f_stride, fma(splat<Scalar>(take[j + 1]), fma(gives, first, b[p]), second));
      b[p] += fma(splat<Scalar>(give[j + 1]), second, gives * first);
    });
  }
  unroll<Packs>([&](int p) { store(carried + p * kWidth, b[p]); });
}

}  // namespace

template <class Scalar>
void InverseFactor<Scalar>::compute_rotations(Span f, const VectorView& weights, Band band) {
  constexpr Index kChunk = 64;  // rows of f that stay in L1 while every update visits them
  constexpr int kLaterPacks = 6, kWidth = kLanesOf<Scalar>;
  const Index updates = weights.size();
  auto alphas = carried_.col(carried_.cols() - 1);

  for (Index top = band.begin; top < band.end; top += kChunk) {
    const Index rows = std::min(kChunk, band.end - top);
    alignas(64) Scalar diagonal[kChunk], rises[kChunk] = {};  // D, and what 1 / D gains
    for (Index j = 0; j < rows; ++j) diagonal[j] = rounded_diagonal(top + j);
    for (Index i = 0; i < updates; ++i) {
      alignas(64) Scalar take[kChunk], give[kChunk];
      const auto weight = splat<Scalar>(static_cast<Scalar>(weights[i]));
      const auto least = splat<Scalar>(kSingle ? 0x1p-19 : kLeastRemainder);
      auto alpha = splat<Scalar>(alphas[i]);
      for (Index j = 0; j < rows; j += kWidth) {
        const auto entries = gather(&f(top + j, i), f.outerStride(), kEachLane<Scalar>);
        const auto weighted = weight * entries, given = load(diagonal + j) * entries;
        const auto terms = weighted * given, earlier = sums_before(terms, kEachLane<Scalar>);
        const auto before = larger(alpha + earlier, least), after = larger(before + terms, least);
        alpha += splat_last(earlier + terms, kEachLane<Scalar>);
        const auto taken = -weighted / before;
        Scalar* saved = &rotations_[((top + j) / kWide * updates + i) * 2 * kWide + j % kWide];
        store(saved, taken);
        store(take + j, taken);
        store(saved + kWide, given);
        store(give + j, given);
        store(diagonal + j, load(diagonal + j) * (before / after));
        if constexpr (kSingle) store(rises + j, load(rises + j) - taken * entries);
      }
      alphas[i] = alpha[0];
      for (Index col = (i + 1) / kWidth * kWidth; col < updates; col += kLaterPacks * kWidth) {
        with_constant<kLaterPacks>(ceil_div(updates - col, kWidth), [&](auto packs) {
          rotate_later<packs()>(&f(top, col), f.outerStride(), rows, &carried_(i, col), take, give);
        });
      }
    }
    // Late in a stream, a row changes D by less than single precision can hold.
    for (Index j = 0; j < rows; ++j) {
      double& exact = diagonal_[top + j];
      exact = kSingle && rises[j] * exact > -0.5 ? exact / (1 + rises[j] * exact) : diagonal[j];
    }
  }
}

// `resumes` if the band above has left its b in `directions`.
template <class Scalar>
void InverseFactor<Scalar>::rotate_columns(Index left, Band band, bool resumes, Span directions) {
  constexpr Index kGroup = kGroupLines * kWide, kWidth = kLanesOf<Scalar>;
  const Index updates = directions.rows(), width = std::min(kGroup, size() - left);
  alignas(64) Scalar carried[kMostUpdates * kGroup];
  for (Index i = 0; i < updates; ++i) {
    for (Index col = 0; col < width; col += kWidth)
      store(carried + i * kGroup + col,
            resumes ? load(&directions(i, left + col)) : splat<Scalar>(0));
  }
  for (Index row = std::max(left, band.begin); row < band.end; row += kRotatedRows) {
    const Index columns = std::min(width, round_up(row + 1, kWide) - left);
    const Scalar* rotations = &rotations_[row / kWide * updates * 2 * kWide + row % kWide];
    const Scalar* upcoming = at(row + 8 < band.end ? row + 8 : row, left);
    for (Index col = 0; col < columns; col += kPacks * kWidth) {
      with_constant<kPacks>((columns - col) / kWidth, [&](auto packs) {
        rotate_tile<packs()>(at(row, left), col, carried + col, rotations, updates, upcoming);
      });
    }
  }
  for (Index i = 0; i < updates; ++i) {
    for (Index col = 0; col < width; col += kWidth)
      store(&directions(i, left + col), load(carried + i * kGroup + col));
  }
}

template <class Scalar>
void InverseFactor<Scalar>::fold(Span f, const VectorView& weights, Span directions,
                                 Index first_row, bool threaded) {
  const Index updates = weights.size(), width = round_up(updates, kWide);
  if (rotations_.size() < 2 * size() * updates) rotations_.resize(2 * size() * updates);
  if (carried_.rows() < width) carried_.resize(width, width + kWide);
  carried_.topRows(updates).setZero();
  carried_.col(carried_.cols() - 1).setOnes();
  identity_ = false;

  const Band whole{first_row / kWide * kWide, size()};
  if (threaded && parts() > 1 && num_threads() > 1)
    return fold_in_bands(f, weights, directions, whole);
  compute_rotations(f, weights, whole);
  for (Index left = 0; left < size(); left += kGroupLines * kWide)
    rotate_columns(left, whole, false, directions);
}

// Each band has a crew of tasks, which share out its groups. A task waits only for earlier ones.
template <class Scalar>
void InverseFactor<Scalar>::fold_in_bands(Span f, const VectorView& weights, Span directions,
                                          Band whole) {
  constexpr Index kGroup = kGroupLines * kWide;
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

template void InverseFactor<double>::fold(Span, const VectorView&, Span, Index, bool);
template void InverseFactor<float>::fold(Span, const VectorView&, Span, Index, bool);

}  // namespace varinorm
