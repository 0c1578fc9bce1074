// The floors of M follow the evidence. The first ones suit noisy data, and would hide a signal that
// is precise, or that lies in the difference of two similar columns.
#include <bit>

#include "varinorm/ensemble/evidence.h"
#include "varinorm/models/store_form.h"

namespace varinorm {
namespace {

// As shares of the first floor. A dense M is rounded at about 1e-13 of it. A sketch's solves, and
// projections, lose as many digits as a cell's square exceeds its floor, and need more caution.
constexpr double kLeastFloor = 0x1p-33, kLeastCautiousFloor = 0x1p-20;
constexpr double kMostSquareOverFloor = 1e8;
constexpr double kMostRegressionFloor = 64;

// Each change uncovers weaker directions, and so fresh evidence.
constexpr int kMostChanges = 4;

constexpr double kWidestGap = 4;  // an expert's squared distance from seat 0, over the misfit

auto needed_floors(const Batch& batch, Index t) {
  return batch.examples[t].weight / kMostSquareOverFloor *
         batch.dense.row(t).transpose().array().square();
}

}  // namespace

// After 8, 12, 16, 24, 32, ... rounds, once there are more rounds than coefficients.
Index StoreForm::next_review() const {
  const Index after = std::max({committee_.rounds(), dimension_, Index{7}});
  const auto step = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(after)) / 2);
  return round_up(after + 1, step);
}

void StoreForm::review_floors() {
  // A low floor would undo the discount on a column's first cells.
  const int least_sightings = scaler_.discounts_cells() ? 3 : 1;
  Vector seen(dimension_);
  seen[0] = scaler_.constant() != 0;
  for (Index i = 1; i < dimension_; ++i) seen[i] = scaler_.sightings(i - 1) >= least_sightings;

  // Columns that came after the last change have their own hearing first.
  const Vector late = (floors_.array() == scaler_.floor()).select(seen, 0);
  if (late != seen) rescale_floors(floors_.cwiseProduct(late));
  for (int i = 0; i < kMostChanges && rescale_floors(floors_.cwiseProduct(seen)); ++i) continue;
}

bool StoreForm::rescale_floors(const Vector& part) {
  const double highest = part.maxCoeff();
  if (highest == 0) return false;
  const bool classifies = loss().classifies();
  const Vector least = least_floors();
  const double deepest = (part.array() > 0).select(least.cwiseQuotient(floors_), 1).minCoeff();
  const double most = (classifies ? 1 : kMostRegressionFloor) * scaler_.floor();
  Matrix points(outputs(), dimension_);
  for (Index k = 0; k < outputs(); ++k) points.row(k) = stored().col(k * kSeats);
  const Misfit misfit{misfit_, classifies ? 0 : static_cast<double>(committee_.rounds())};
  const double factor = likeliest_factor(*store_, part, points, misfit,
                                         {deepest, scaler_.floor() / highest, most / highest});
  if (factor == 1) return false;

  // Seat 0 becomes the minimum under the new floors. The others keep their own points where the
  // data had settled them, and join seat 0 where the old floors had held them: the share M^-1 F.
  const Lanes whole_points = Committee::newton_seats();
  for (Index k = 0; k < outputs(); ++k) {
    auto seats = stored().middleCols<kSeats>(k * kSeats);
    for (Index seat = 1; seat <= Committee::kAverage; ++seat) {
      const Vector gap = seats.col(seat) - whole_points[seat] * seats.col(0);
      seats.col(seat) -= solved(floors_.cwiseProduct(gap));
    }
  }
  const Vector floors = (floors_ - part + factor * part).cwiseMax(least), relief = floors_ - floors;
  store_->add_to_diagonal(-relief);
  floors_ = floors;
  for (Index k = 0; k < outputs(); ++k) {
    auto seats = stored().middleCols<kSeats>(k * kSeats);
    const Vector pull = relief.cwiseProduct(seats.col(0)), move = solved(pull);
    misfit_ = std::max(misfit_ - pull.dot(seats.col(0) + move), 0.0);
    seats += move * whole_points.matrix().transpose();
  }
  if (!classifies) rein_in_experts();
  restart_bettor();  // its norms must only grow
  return true;
}

// What an expert knows beyond seat 0, about drift say, shows in seat 0's misfit. A gap far larger
// than that is left over from the old floors.
void StoreForm::rein_in_experts() {
  auto seats = stored().leftCols<kSeats>();
  double widest = 0;
  for (Index seat = 1; seat < Committee::kAverage; ++seat)
    widest = std::max(widest, squared(seats.col(seat) - seats.col(0)));
  if (widest <= kWidestGap * misfit_) return;
  const double share = std::sqrt(kWidestGap * misfit_ / widest);
  for (Index seat = 1; seat < Committee::kAverage; ++seat)
    seats.col(seat) = seats.col(0) + share * (seats.col(seat) - seats.col(0));
  seats.col(Committee::kAverage) *= share;
}

Vector StoreForm::least_floors() const {
  const bool cautious = !dense_ || projected_;
  Vector least = Vector::Constant(dimension_,
                                  (cautious ? kLeastCautiousFloor : kLeastFloor) * scaler_.floor());
  for (Index i = 1; cautious && i < dimension_; ++i)
    least[i] = std::max(least[i], std::pow(scaler_.reach(i - 1), 2) / kMostSquareOverFloor);
  return least.cwiseMin(floors_);
}

// For a sketch: how many rows from `first` on have floors high enough for their cells.
Index StoreForm::rows_within_floors(const Batch& batch, Index first) const {
  Index end = first;
  while (end < batch.count() && (needed_floors(batch, end) - floors_.array()).maxCoeff() <= 0)
    ++end;
  return end - first;
}

// Raising the floors moves the bettor, so the row's prediction is taken first.
void StoreForm::learn_under_higher_floors(Batch& batch, Index t) {
  Vector prediction(outputs());
  for (Index k = 0; k < outputs(); ++k) prediction[k] = point(k).dot(batch.dense.row(t));
  const Vector rise =
      (needed_floors(batch, t) > floors_.array()).select(4 * needed_floors(batch, t), 0);
  store_->add_to_diagonal(rise);
  floors_ += rise;
  solve_leaders();
  learn_block(batch, t, 1);
  batch.predictions.row(t) = prediction;
}

Vector StoreForm::solved(const Vector& b) const {
  Vector x(dimension_);
  store_->solve(b, x);
  return x;
}

}  // namespace varinorm
