#include "varinorm/ensemble/hidden_signal.h"

namespace varinorm {

HiddenSignal::HiddenSignal(const Matrix& direction, double pull)
    : direction_(direction),
      image_(Matrix::Zero(direction.rows(), direction.cols())),
      pull_(pull) {}

void HiddenSignal::observe(const VectorView& row, double curvature, const double* steps) {
  double agreement = 0;
  for (Index k = 0; k < direction_.rows(); ++k) {
    const double along = direction_.row(k).dot(row);
    image_.row(k) += curvature * along * row.transpose();
    curvature_ += curvature * along * along;
    agreement += along * steps[k * kExperts + kNewton];
  }
  agreement_ += agreement;
  agreement_squares_ += agreement * agreement;
  ++rows_;
}

double HiddenSignal::share(const Metric& matrix, Index rounds) const {
  // The new rows' residuals must point along v, as by chance they would once in 100,000 times.
  if (!(agreement_ * agreement_ > 20 * agreement_squares_)) return 0;
  // Under drift they point along anything, such as the rounding in a v that the rows miss. But
  // that rounding lies in directions that M resolves, which then explain the rows' parts along v.
  double explained = 0;
  Vector solved(image_.cols());
  for (const auto image : image_.rowwise()) {
    matrix.solve(image.transpose(), solved);
    explained += image.dot(solved) * static_cast<double>(rounds) / rows_;
  }
  return explained < curvature_ / 2 ? pull_ * rows_ / curvature_ : 0;
}

void HiddenSignal::stretch(Index coordinate, double ratio) {
  if (direction_.rows() == 0) return;
  direction_.col(coordinate) *= ratio;
  image_.col(coordinate) /= ratio;
}

void HiddenSignal::grow(Index dimension) {
  for (Matrix* part : {&direction_, &image_})
    part->conservativeResizeLike(Matrix::Zero(part->rows(), dimension));
}

void HiddenSignal::transfer(const Archive& archive, Index dimension, Index most_outputs) {
  Index outputs = direction_.rows();
  archive.field("outputs", outputs, most_outputs);
  if (outputs == 0) return;
  direction_.resize(outputs, dimension);
  image_.resize(outputs, dimension);
  archive.block("direction", direction_);
  archive.block("image", image_);
  archive.field("pull", pull_);
  archive.field("rows", rows_);
  archive.field("curvature", curvature_);
  archive.field("agreement", agreement_);
  archive.field("agreement_squares", agreement_squares_);
}

}  // namespace varinorm
