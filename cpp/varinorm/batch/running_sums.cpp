#include "varinorm/batch/running_sums.h"

#include <cmath>
#include <utility>

#include "varinorm/base/hashing.h"
#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/gram.h"

namespace varinorm {
namespace {

constexpr Index kBlock = 2 * kGramDepth - 1;  // Chan's update takes one more row
constexpr Index kTaskCells = 1 << 14, kTaskColumns = 128;

void require_room(Index width, Index classes) {
  const auto size = static_cast<double>(width);
  require_memory(size * (2 * size + 3 * static_cast<double>(classes) + 4 * kBlock), width,
                 "method='ridge' needs 16 bytes for each pair of features; the default method "
                 "takes any width");
}

}  // namespace

RunningSums::RunningSums(Index features, const Task& task)
    : numbers_(task.numbers()),
      mean_(Vector::Zero(numbers_)),
      class_weights_(Vector::Zero(task.classes)),
      gram_(Matrix::Zero(mean_.size(), mean_.size())),
      block_weights_(kBlock),
      block_classes_(kBlock) {
  grow(features, task.classes);
}

Index RunningSums::add(const LabelledRows& input, std::span<const Index> rows, double* hashes) {
  const Index count = std::min(std::ssize(rows), kBlock - waiting_), features = this->features();
  if (block_.rows() <= waiting_ + count)
    block_.conservativeResize(std::min(2 * (waiting_ + count), kBlock + 1), mean_.size());
  const Index step = 1 + kTaskCells / (features + 8);
  parallel_for(ceil_div(count, step), [&](Index task) {
    for (Index i = task * step; i < std::min(count, (task + 1) * step); ++i) {
      const Index t = rows[i], place = waiting_ + i;
      input.rows.copy(t, 1, block_.row(place).head(features).transpose());
      block_weights_[place] = input.weight(t);
      for (Index k = 0; k < numbers_; ++k) block_(place, features + k) = input.targets_of(t)[k];
      if (classes() > 0) block_classes_[place] = static_cast<Index>(input.targets[t]);
      if (hashes) hashes[i] = hash_row(input.rows, t);
    }
  });
  rows_ += count;
  if ((waiting_ += count) == kBlock) flush();
  return count;
}

void RunningSums::flush() {
  const Index count = std::exchange(waiting_, 0), width = mean_.size();
  if (count == 0) return;
  const auto weights = block_weights_.head(count);
  const double added = weights.sum(), total = weight_ + added;
  const Vector roots = weights.cwiseSqrt();
  Vector class_shares(count);
  for (Index t = 0; classes() > 0 && t < count; ++t)
    class_shares[t] = weights[t] / (class_weights_[block_classes_[t]] += weights[t]);

  const auto centre = [&](Index task) {
    const Index left = task * kTaskColumns, size = std::min(kTaskColumns, width - left);
    auto block = block_.middleCols(left, size);
    // About the first row, a column that never varies is exactly 0.
    const Eigen::RowVectorXd origin = block.row(0);
    Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(size);
    for (Index t = 0; t < count; ++t) {
      mean += weights[t] / added * (block.row(t) - origin);
      if (classes() == 0) continue;
      auto class_mean = class_means_.row(block_classes_[t]).segment(left, size);
      class_mean += class_shares[t] * (block.row(t) - class_mean);
    }
    for (Index t = 0; t < count; ++t) block.row(t) = roots[t] * (block.row(t) - origin - mean);
    auto running = mean_.segment(left, size).transpose();
    block.row(count) = origin - running + mean;
    running += added / total * block.row(count);
    block.row(count) *= std::sqrt(weight_ / total * added);
  };
  parallel_for(ceil_div(width, kTaskColumns), centre);
  add_gram(gram_, block_.topRows(count + 1));
  weight_ = total;
}

// A new column has been 0 in every row so far.
void RunningSums::grow(Index features, Index classes) {
  const Index old = this->features(), width = features + numbers_;
  require_room(width, classes);
  flush();
  if (width > mean_.size()) {
    Matrix gram = large_matrix(width, width);
    gram.setZero();
    gram.topLeftCorner(old, old) = gram_.topLeftCorner(old, old);
    gram.topRightCorner(old, numbers_) = gram_.topRightCorner(old, numbers_);
    gram.bottomRightCorner(numbers_, numbers_) = gram_.bottomRightCorner(numbers_, numbers_);
    Vector mean = Vector::Zero(width);
    mean.head(old) = mean_.head(old);
    mean.tail(numbers_) = mean_.tail(numbers_);
    mean_ = std::move(mean);
    gram_ = std::move(gram);
    block_.resize(0, 0);
  }
  class_weights_.conservativeResizeLike(Vector::Zero(classes));
  class_means_.conservativeResizeLike(Matrix::Zero(classes, features));
}

void RunningSums::permute(std::span<const Index> places) {
  flush();
  std::vector<Index> all(places.begin(), places.end());
  for (Index k = 0; k < numbers_; ++k) all.push_back(features() + k);
  move_to_places(mean_, places);
  class_means_(Eigen::placeholders::all, places) = Matrix(class_means_);
  mirror_upper(gram_);
  gram_(all, all) = Matrix(gram_);
}

void RunningSums::merge(const RunningSums& other, std::span<const std::int64_t> classes) {
  if (other.weight_ == 0) return;
  const double total = weight_ + other.weight_;
  const Matrix gap = (other.mean_ - mean_).transpose();
  gram_ += other.gram_;
  add_gram(gram_, std::sqrt(weight_ / total * other.weight_) * gap);
  mean_ += other.weight_ / total * gap.transpose();
  weight_ = total;
  rows_ += other.rows_;
  for (Index theirs = 0; theirs < other.classes(); ++theirs) {
    const double added = other.class_weights_[theirs];
    if (added == 0) continue;
    auto mean = class_means_.row(classes[theirs]);
    mean += added / (class_weights_[classes[theirs]] += added) *
            (other.class_means_.row(theirs) - mean);
  }
}

void RunningSums::transfer(const Archive& archive) {
  flush();
  const Index width = mean_.size();
  archive.field("rows", rows_);
  archive.field("weight", weight_);
  archive.field("mean", mean_);
  archive.field("class_weights", class_weights_);
  archive.block("class_means", class_means_);
  double* saved = archive.slot("upper", 1, width * (width + 1) / 2).data();
  for (Index i = 0; i < width; saved += width - i++) {
    Eigen::Map<Eigen::RowVectorXd> row(saved, width - i);
    if (archive.loading()) gram_.row(i).tail(width - i) = row;
    if (!archive.loading()) row = gram_.row(i).tail(width - i);
  }
}

}  // namespace varinorm
