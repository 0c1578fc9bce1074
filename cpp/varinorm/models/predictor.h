// Scores = rows * coefficients' + intercepts, laid out for many rows and many outputs.
#pragma once

#include <span>

#include "varinorm/base/interrupt.h"
#include "varinorm/base/rows.h"

namespace varinorm {

class Predictor {
 public:
  // `coefficients` has a row for each output.
  Predictor(const Matrix& coefficients, Vector intercepts)
      : by_feature_(coefficients.transpose()), intercepts_(std::move(intercepts)) {}

  // A NaN or an infinity in the rows is an error that gives its place.
  void score(const Rows& rows, MatrixSpan out, const InterruptCheck& check) const;
  // The output with the highest score, for each row.
  void choose(const Rows& rows, std::span<std::int64_t> out, const InterruptCheck& check);

 private:
  template <class Task>
  void for_each_block(const Rows& rows, const InterruptCheck& check, const Task& task) const;
  bool choose_in_single(const Rows& rows, std::int64_t* out) const;
  bool choose_block(const Rows& rows, std::int64_t* out) const;
  void score_block(const Rows& rows, MatrixSpan out) const;

  Matrix by_feature_;
  Vector intercepts_;
  MatrixOf<float> singles_;  // the same, padded, and then the intercepts; made when first needed
  Eigen::VectorXf largest_;  // of each of its rows
};

}  // namespace varinorm
