// The means and centred sums of products of a stream's columns, in any order the same. Rows wait in
// a block, which is centred on its own mean and joined by Chan's update, at d^2 flops a row.
#pragma once

#include "varinorm/base/archive.h"
#include "varinorm/base/labelled_rows.h"

namespace varinorm {

class RunningSums {
 public:
  // A regression's targets are more columns, the last.
  RunningSums(Index features, const Task& task);

  Index features() const { return mean_.size() - numbers_; }
  Index numbers() const { return numbers_; }
  Index classes() const { return class_weights_.size(); }
  Index rows() const { return rows_; }

  // Adds as many as fit in the block, and returns how many. They have positive weights. `hashes` is
  // null, or gets their hashes.
  Index add(const LabelledRows& input, std::span<const Index> rows, double* hashes);

  // `flush` comes before the rest.
  void flush();
  double weight() const { return weight_; }
  const Vector& mean() const { return mean_; }
  const Matrix& gram() const { return gram_; }  // its upper triangle
  const Vector& class_weights() const { return class_weights_; }
  const Matrix& class_means() const { return class_means_; }

  void grow(Index features, Index classes);
  void permute(std::span<const Index> places);
  void merge(const RunningSums& other, std::span<const std::int64_t> classes);
  void transfer(const Archive& archive);

 private:
  Index numbers_, rows_ = 0;
  double weight_ = 0;
  Vector mean_, class_weights_;
  Matrix gram_, class_means_;

  Index waiting_ = 0;
  Matrix block_;
  Vector block_weights_;
  std::vector<Index> block_classes_;
};

}  // namespace varinorm
