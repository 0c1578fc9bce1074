#include "varinorm/stores/capacitance.h"

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"

namespace varinorm {
namespace {

using namespace simd;
using Eigen::internal::pmul;
using Eigen::internal::pnmadd;

constexpr int kWidth = 4;                     // rows of L that are read together
constexpr int kHeight = kLanes == 8 ? 4 : 2;  // targets that share them

}  // namespace

void Capacitance::reserve(Index poles, Index capacity) {
  poles_ = poles;
  group_size_ = 4 * capacity * (capacity + 1);
  if (values_.size() != poles / 8 * group_size_) values_ = large_zeros(poles / 8 * group_size_);
}

template <class Task>
void Capacitance::for_each_group(Index rows, const Task& task) const {
  if (rows >= 64) return parallel_for(poles_ / 8, [&](Index group) { task(8 * group); });
  for (Index pole = 0; pole < poles_; pole += 8) task(pole);
}

// Forward substitution for entries [begin, end) of each target, whose earlier entries are solved.
template <int Height>
void Capacitance::substitute(Index first_pole, double* const* targets, Index stride, Index begin,
                             Index end) const {
  for (Index s = begin; s < end; s += kWidth) {
    with_constant<kWidth>(end - s, [&](auto width) {
      for (int lane = 0; lane < kLine; lane += kLanes) {
        const double* rows[width()];
        Pack sums[Height][width()];
        unroll<width()>([&](int w) {
          rows[w] = row_at(first_pole + lane, s + w);
          unroll<Height>([&](int h) { sums[h][w] = load(targets[h] + (s + w) * stride + lane); });
        });
        for (Index r = 0; r < s; ++r) {
          Pack solved[Height];
          unroll<Height>([&](int h) { solved[h] = load(targets[h] + r * stride + lane); });
          unroll<width()>([&](int w) {
            const Pack factor = load(rows[w] + 8 * r);
            unroll<Height>([&](int h) { sums[h][w] = pnmadd(factor, solved[h], sums[h][w]); });
          });
        }
        unroll<width()>([&](int w) {
          unroll<Height>([&](int h) {
            unroll<width()>([&](int v) {
              if (v < w) sums[h][w] = pnmadd(load(rows[w] + 8 * (s + v)), sums[h][v], sums[h][w]);
            });
            sums[h][w] = pmul(sums[h][w], load(rows[w] + 8 * (s + w)));
            store(targets[h] + (s + w) * stride + lane, sums[h][w]);
          });
        });
      }
    });
  }
}

void Capacitance::extend(Index first, const MatrixView& couplings, MatrixSpan duals) {
  const Index count = duals.rows();
  for_each_group(first + count, [&](Index pole) {
    for (Index s = 0; s < first + count; ++s) {
      for (Index b = std::max<Index>(0, s - first); b < count; ++b) {
        line(row_at(pole, first + b) + 8 * s) = couplings.row(s).segment<8>(b * poles_ + pole);
      }
    }
    // Runs `substitute` on the new rows [b, b + kHeight).
    const auto substitute_rows = [&](Index b, Index begin, Index end) {
      with_constant<kHeight>(count - b, [&](auto height) {
        double* targets[height()];
        unroll<height()>([&](int h) { targets[h] = row_at(pole, first + b + h); });
        substitute<height()>(pole, targets, 8, begin, end);
      });
    };
    // Each few old rows are fetched once, for all the new ones.
    for (Index s = 0; s < first; s += kWidth) {
      for (Index b = 0; b < count; b += kHeight) substitute_rows(b, s, std::min(s + kWidth, first));
    }
    for (Index b = 0; b < count; ++b) {
      const Index t = first + b, done = first + b / kHeight * kHeight;
      if (b % kHeight == 0) substitute_rows(b, first, t);
      double* row = row_at(pole, t);
      substitute<1>(pole, &row, 8, done, t);
      Line dual = line(row + 8 * t);
      for (Index s = 0; s < t; ++s) dual -= line(row + 8 * s).square();
      dual = dual.max(0);
      duals.row(b).segment<8>(pole) = dual;
      line(row + 8 * t) = (1 + dual).sqrt().inverse();
    }
  });
}

void Capacitance::solve_in_place(MatrixSpan x) const {
  for_each_group(x.rows(), [&](Index pole) {
    double* target = x.data() + pole;
    substitute<1>(pole, &target, x.outerStride(), 0, x.rows());
  });
}

void Capacitance::solve_transposed_in_place(MatrixSpan x) const {
  for_each_group(x.rows(), [&](Index pole) {
    const auto at = [start = x.data() + pole, stride = x.outerStride()](Index s) {
      return line(start + s * stride);
    };
    for (Index end = x.rows(); end > 0; end -= kWidth) {
      with_constant<kWidth>(end, [&](auto width) {
        const Index top = end - width();
        Line solved[width()];
        const double* rows[width()];
        for (int w = width() - 1; w >= 0; --w) {
          rows[w] = row_at(pole, top + w);
          Line value = at(top + w);
          for (int v = w + 1; v < width(); ++v) value -= solved[v] * line(rows[v] + 8 * (top + w));
          at(top + w) = solved[w] = value * line(rows[w] + 8 * (top + w));
        }
        for (Index s = 0; s < top; ++s) {
          Line value = at(s);
          unroll<width()>([&](int w) { value -= solved[w] * line(rows[w] + 8 * s); });
          at(s) = value;
        }
      });
    }
  });
}

void Capacitance::transfer(const Archive& archive, Index rows) {
  archive.block("factors", Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(
                               values_.data(), poles_ / 8, 4 * rows * (rows + 1),
                               Eigen::OuterStride<>(group_size_)));
}

}  // namespace varinorm
