#include "varinorm/learners/coordinate_scales.h"

#include <algorithm>
#include <cmath>

#include "varinorm/base/memory.h"

namespace varinorm {
namespace {

constexpr double kUnset = 0x1p-200;

// A rise costs O(d^2), so it is not worth less; one wild entry must not cause more.
constexpr double kLeastRise = 1.5, kMostRise = 64;

}  // namespace

CoordinateScales::CoordinateScales(Norm& norm, bool constrained)
    : norm_(norm),
      constrained_(constrained),
      diagonal_(norm.diagonal().has_value()),
      spread_(constrained ? 1e-5 : 1e-10),
      unset_(norm.dimension()),
      earlier_(large_zeros(constrained ? 0 : norm.dimension())) {
  norm_.reset(Vector::Constant(norm.dimension(), constrained ? 1 : kUnset));
}

double CoordinateScales::first_unit(const Rows& gradients) const {
  double least = std::numeric_limits<double>::max(), most = 0;
  gradients.for_each(0, [&](Index, double entry) {
    if (entry != 0) least = std::min(least, std::abs(entry));
    most = std::max(most, std::abs(entry));
  });
  return std::max(least, spread_ * most);
}

// A scale is this multiple of its entry, so that dual lengths do not grow with the dimension. A
// full matrix needs less, since a few gradients along a direction bring them below 1.
double CoordinateScales::headroom(const Rows& gradients) const {
  double entries = 0;
  gradients.for_each(0, [&](Index, double entry) { entries += entry != 0; });
  return std::sqrt(diagonal_ ? entries : (1 + entries) / 5);
}

bool CoordinateScales::has_new(const Rows& gradients, Index t) const {
  if (unset_ == 0) return false;
  const double* scales = norm_.scales().data();
  Index found = 0;
  gradients.for_each(t, [&](Index j, double entry) {
    found += (entry != 0) & (constrained_ | (scales[j] == kUnset));
  });
  return found > 0;
}

void CoordinateScales::set_new(const Rows& gradients, double unit) {
  const Vector& scales = norm_.scales();
  const double factor = headroom(gradients), known = largest_;
  // A rare column that first comes with a small residual would get too small a scale, and then a
  // huge coefficient. The coordinates that are known tell how small the residual is.
  double share = 0;
  gradients.for_each(0, [&](Index j, double entry) {
    if (known > 0 && scales[j] != kUnset)
      share = std::max(share, std::abs(entry) / unit * factor / scales[j]);
  });
  gradients.for_each(0, [&](Index j, double entry) {
    if (entry == 0 || (known > 0 && scales[j] != kUnset)) return;
    double scale = std::abs(entry) / unit * factor;
    if (share > 0) scale = std::max(scale, std::min(scale / share, known));
    scale =
        known > 0 ? std::clamp(scale, spread_ * known, known / spread_) : std::max(scale, factor);
    raise(j, scale);
    if (!constrained_) earlier_[j] = scale;
    --unset_;
  });
  if (constrained_) unset_ = 0;
  apply_rises();
}

void CoordinateScales::follow(const Rows& gradients, double unit) {
  const Vector& scales = norm_.scales();
  const double factor = headroom(gradients);
  gradients.for_each(0, [&](Index j, double entry) {
    const double scale = std::min(std::abs(entry) / unit * factor, kMostRise * scales[j]);
    if (scale > kLeastRise * scales[j]) raise(j, scale);
  });
  apply_rises();
}

void CoordinateScales::raise(Index coordinate, double scale) {
  if (scale > norm_.scales()[coordinate]) rises_.push_back({coordinate, scale});
  largest_ = std::max(largest_, scale);
}

void CoordinateScales::apply_rises() {
  norm_.raise_scales(rises_);
  rises_.clear();
  if (!constrained_) return;
  for (Index j = 0; j < norm_.dimension(); ++j) {
    if (norm_.scales()[j] * kLeastRise < spread_ * largest_) raise(j, spread_ * largest_);
  }
  norm_.raise_scales(rises_);
  rises_.clear();
}

double CoordinateScales::bring_into_range() {
  const double least = spread_ * largest_;
  const auto scales = norm_.scales().array();
  norm_.reset((scales == kUnset).select(scales, (scales / least).max(1)));
  largest_ /= least;
  earlier_ /= least;
  return least;
}

void CoordinateScales::discount(Vector& offsets) const {
  if (constrained_) return;
  const auto shares = earlier_.array() / norm_.scales().array();
  offsets.array() *= (shares < 1.0 / 3).select(shares, 1);
}

void CoordinateScales::mark() {
  if (!constrained_) earlier_ = norm_.scales();
}

Vector CoordinateScales::in_units_of_gradients(double unit) const {
  return (norm_.scales().array() == kUnset).select(0, unit * norm_.scales());
}

void CoordinateScales::transfer(const Archive& archive) {
  archive.field("largest", largest_);
  archive.field("earlier", earlier_);
  archive.field("unset", unset_, norm_.dimension());
  archive.require(largest_ >= 0, "largest");
}

}  // namespace varinorm
