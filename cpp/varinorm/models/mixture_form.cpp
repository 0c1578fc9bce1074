#include "varinorm/models/mixture_form.h"

#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/saved_lists.h"

namespace varinorm {

MixtureForm::MixtureForm(const Scaler& scaler, const Loss& loss, Index outputs)
    : scaler_(scaler),
      committee_(loss, outputs, scaler.constant() != 0),
      stored_(0, outputs * kSeats) {
  MixtureForm::grow(outputs);
}

Vector MixtureForm::point(Index output) {
  prepare();
  Vector point = stored().middleCols<kSeats>(output * kSeats) * blend_.matrix();
  if (scaler_.constant() != 0) point[0] += committee_.level(output) / scaler_.constant();
  return point;
}

void MixtureForm::seat_all_at(const VectorView& point, Index output) {
  const Lanes seats = Committee::newton_seats();
  stored().middleCols<kSeats>(output * kSeats) = point * seats.matrix().transpose();
}

void MixtureForm::restart_bettor() {
  for (Index k = 0; k < outputs(); ++k) stored().col(k * kSeats + Committee::kBettor).setZero();
  committee_.restart_bettor();
}

void MixtureForm::take_over(const MixtureForm& narrow, double rows) {
  restart();
  untouched_ = false;
  committee_.take_over(narrow.committee_);
  stored_.topRows(narrow.dimension_) = narrow.stored_.topRows(narrow.dimension_);

  // A column that varies has a mean square of about a quarter of its unit's.
  Vector diagonal(dimension_);
  diagonal[0] = scaler_.constant() * scaler_.constant();
  for (Index i = 1; i < dimension_; ++i) diagonal[i] = 0.25 * scaler_.activity(i - 1, rows);
  add_to_diagonal(committee_.curvature_sum() * diagonal);
  refresh_theta();
}

void MixtureForm::refresh_theta() {
  committee_.theta_dual_squared() = 0;
  for (Index k = 0; k < outputs(); ++k) {
    committee_.theta_dual_squared() += squared(stored().col(k * kSeats + Committee::kBettor));
  }
}

void MixtureForm::restart() {
  committee_.restart(endowment());
  if (!untouched_) stored().setZero();
  untouched_ = true;
}

void MixtureForm::grow(Index outputs) {
  const Index old_dimension = std::exchange(dimension_, scaler_.features() + 1);
  if (dimension_ > stored_.rows()) {
    // Spare rows cost nothing until they are touched.
    Matrix grown(dimension_ + dimension_ / 4, stored_.cols());
    prefer_huge_pages(grown.data(), grown.size() * sizeof(double));
    grown.topRows(old_dimension) = stored_.topRows(old_dimension);
    stored_ = std::move(grown);
  }
  stored_.middleRows(old_dimension, dimension_ - old_dimension).setZero();
  if (outputs != this->outputs()) stored_ = with_outputs(stored(), kSeats, outputs);
  committee_.grow(outputs);
}

void MixtureForm::transfer(const Archive& archive) {
  if (archive.loading()) {
    restart();
    untouched_ = false;
  }
  committee_.transfer(archive.section("committee"));
  const auto used = transfer_used(archive, dimension_, [&](Index i) { return in_use(i); });
  MatrixSpan experts = archive.slot("experts", std::ssize(used), stored_.cols());
  for (Index i = 0; i < experts.rows(); ++i) {
    if (archive.loading()) {
      stored_.row(used[i]) = experts.row(i);
    } else {
      experts.row(i) = stored_.row(used[i]);
    }
  }
  transfer_matrix(archive.section("matrix"), used);
}

}  // namespace varinorm
