// Scores = rows * coefficients' + intercepts, laid out for many rows and many outputs.
#pragma once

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

 private:
  void score_block(const Rows& rows, MatrixSpan out) const;

  Matrix by_feature_;
  Vector intercepts_;
};

}  // namespace varinorm
