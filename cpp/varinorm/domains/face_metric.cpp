#include "varinorm/domains/face_metric.h"

#include "varinorm/base/memory.h"
#include "varinorm/domains/support.h"
#include "varinorm/kernels/simd.h"

namespace varinorm {
namespace {

// out = sum over the listed rows i of x[i] * matrix.row(i), on Lines cache lines from `left`.
template <int Lines>
void combine_rows(const Matrix& matrix, const Index* rows, Index count, const double* x, Index left,
                  double* out) {
  using namespace simd;
  constexpr int kPacks = Lines * kLine / kLanes;
  Pack sums[kPacks];
  unroll<kPacks>([&](int p) { sums[p] = splat(0); });
  for (Index k = 0; k < count; ++k) {
    const double* row = matrix.data() + rows[k] * matrix.cols() + left;
    const Pack weight = splat(x[rows[k]]);
    unroll<kPacks>([&](int p) { sums[p] = fma(weight, load(row + p * kLanes), sums[p]); });
  }
  unroll<kPacks>([&](int p) {
    store(out + left + p * kLanes, Eigen::internal::padd(load(out + left + p * kLanes), sums[p]));
  });
}

}  // namespace

void FaceMetric::resize(Index dimension) {
  require_memory(2.0 * static_cast<double>(dimension) * static_cast<double>(dimension), dimension);
  copy_.setZero(dimension, round_up(dimension, simd::kLine));
  padded_.resize(copy_.cols());
  first_.resize(dimension);
  second_.resize(dimension);
  nonzeros_.resize(dimension);
}

void FaceMetric::attach(const Metric& metric) {
  metric_ = &metric;
  const Index n = metric.dimension();
  if (metric.compact()) {
    forget();
    scales_.setConstant(n, std::sqrt(estimate_largest_eigenvalue(metric)));
    return;
  }
  if (!has_copy() || exact_ != metric.learns_by_rank_one() || extra_steps_ > 4 * n) {
    const Matrix dense = metric.dense();
    forget();
    resize(n);
    copy_.leftCols(n) = (dense + dense.transpose()) / 2;
    exact_ = metric.learns_by_rank_one();
  }
  scales_ = copy_.diagonal().cwiseSqrt();
}

void FaceMetric::forget() {
  copy_.resize(0, 0);
  order_.clear();
  factor_.clear();
  exact_ = false;
  extra_steps_ = 0;
}

void FaceMetric::learned(const VectorView& gradient) {
  if (!exact_) return;
  padded_.tail(simd::kLine).setZero();
  padded_.head(gradient.size()) = gradient;
  for (Index i = 0; i < gradient.size(); ++i) {
    const double weight = gradient[i];
    if (weight == 0) continue;
    double* row = &copy_(i, 0);
    for (Index j = 0; j < copy_.cols(); j += simd::kLine) {
      simd::line(row + j) += weight * simd::line(&padded_[j]);
    }
  }
  factor_.update(gather(gradient, first_));
  extra_steps_ = std::max<Index>(extra_steps_ - 2, 0);  // a few steps a round are only rounding
}

VectorSpan FaceMetric::gather(const VectorView& values, Vector& into) const {
  for (Index k = 0; k < std::ssize(order_); ++k) into[k] = values[order_[k]];
  return into.head(std::ssize(order_));
}

void FaceMetric::select(const Vector& is_free) {
  if (!has_copy()) {
    first_ = is_free;
    return;
  }
  Vector& arriving = second_ = is_free;
  Index leaving = 0;
  for (const Index i : order_) {
    leaving += is_free[i] == 0;
    arriving[i] = 0;
  }
  // One change costs about as much as eight rows of a fresh factorisation.
  const bool afresh = 8 * (leaving + arriving.sum()) > is_free.sum() + 32;
  for (Index k = std::ssize(order_) - 1; leaving > 0; --k) {
    if (is_free[order_[k]] != 0) continue;
    if (!afresh) factor_.remove(k, [](Index, double, double) {});
    order_.erase(order_.begin() + k);
    --leaving;
  }
  for (Index i = 0; i < arriving.size(); ++i) {
    if (arriving[i] == 0) continue;
    if (!afresh) {
      VectorSpan column = gather(copy_.row(i).transpose(), first_);
      factor_.whiten(column);
      const double rest = copy_(i, i) - column.squaredNorm();
      factor_.append(column, std::sqrt(std::max(rest, kEpsilon * copy_(i, i))));
    }
    order_.push_back(i);
  }
  if (afresh) {
    factor_.assign(std::ssize(order_),
                   [&](Index i, Index j) { return copy_(order_[i], order_[j]); });
  }
}

void FaceMetric::multiply(const Vector& x, Vector& out) {
  if (!exact_) return metric_->multiply(x, out);
  Index count = 0;
  for (Index i = 0; i < x.size(); ++i) {
    nonzeros_[count] = i;
    count += x[i] != 0;
  }
  padded_.setZero();
  // Few enough rows at a time for the prefetcher to follow each.
  const Index group = x.size() > 256 ? 16 : x.size();
  for (Index first = 0; first < count; first += group) {
    for (Index left = 0; left < copy_.cols(); left += simd::kLanes * simd::kLine) {
      simd::with_constant<simd::kLanes>((copy_.cols() - left) / simd::kLine, [&](auto lines) {
        combine_rows<lines>(copy_, &nonzeros_[first], std::min(group, count - first), x.data(),
                            left, padded_.data());
      });
    }
  }
  out = padded_.head(x.size());
}

void FaceMetric::precondition(const Vector& force, const Vector* signs, Vector& step) {
  if (!has_copy()) {
    step = force.cwiseProduct(first_);
    return;
  }
  VectorSpan whitened = gather(force, first_);
  factor_.whiten(whitened);
  if (signs) {
    VectorSpan across = gather(*signs, second_);
    factor_.whiten(across);
    whitened -= across.dot(whitened) / across.squaredNorm() * across;
  }
  factor_.unwhiten(whitened);
  step.setZero();
  for (Index k = 0; k < whitened.size(); ++k) step[order_[k]] = whitened[k];
}

void FaceMetric::transfer(const Archive& archive, Index dimension) {
  bool copied = has_copy();
  archive.field("copied", copied);
  if (archive.loading()) forget();
  if (!copied) return;
  if (archive.loading()) resize(dimension);
  archive.block("copy", copy_.leftCols(dimension));
  archive.field("exact", exact_);
  archive.field("extra_steps", extra_steps_);
  transfer_indices(archive, "order", order_, dimension);
  factor_.transfer(archive, std::ssize(order_));
}

}  // namespace varinorm
