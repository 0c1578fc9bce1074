#include "varinorm/stores/shifted_store.h"

#include <cmath>
#include <limits>

#include "varinorm/base/memory.h"
#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

constexpr Index kMostPoles = 896;  // a range of 1e293

}  // namespace

ShiftedStore::ShiftedStore(Index dimension, double ridge, Power power, bool spread)
    : dimension_(dimension),
      ridge_(ridge),
      power_(power),
      spread_(spread || power == Power::kInverseRoot) {}

void ShiftedStore::reserve_rows(Index count) {
  // The spare columns keep rows from sharing cache sets.
  if (rows_.rows() >= count) return;
  Matrix larger = large_matrix(count, round_up(dimension_, 16) + 8);
  if (const Index kept = std::min(pending_, rows_.rows()); kept > 0) {
    larger.topRows(kept) = rows_.topRows(kept);
  }
  rows_ = std::move(larger);
}

// Enough for the rows that are expected before the next compression. The inverse takes one more,
// at shift 0.
Index ShiftedStore::poles_needed() const {
  if (!spread_) return simd::kLine;
  const double expected = 1.25 * (mass_ + row_mass_ * static_cast<double>(capacity_for(16)));
  const double poles =
      poles_for_range((highest() + expected) / lowest()) + (power_ == Power::kInverse);
  if (!(poles > 0 && poles < kMostPoles)) return kMostPoles;
  return round_up(std::lround(poles + 0.5), simd::kLine);
}

void ShiftedStore::set_poles(Index poles) {
  const bool inverse = power_ == Power::kInverse;
  if (rule_.shifts.size() != poles - inverse) rule_ = pole_rule(poles - inverse);
  shifts_.setZero(poles);
  shifts_.tail(poles - inverse) = lowest() * rule_.shifts;
  weights_ = inverse ? Vector(Vector::Unit(poles, 0)) : std::sqrt(lowest()) * rule_.weights;
  covered_ = spread_ && poles < kMostPoles ? lowest() * rule_.range
                                           : std::numeric_limits<double>::infinity();
  capacity_ = capacity_for(poles);
  reserve_rows(capacity_);
  factors_.reserve(poles, capacity_);
  adopt_poles();
}

void ShiftedStore::prepare() {
  if (ready()) return;
  outdated_ = true;
  if (pending_ > 0) row_mass_ = mass_ / static_cast<double>(pending_);
  if (must_compress_ || pending_ >= capacity_for(poles_needed()) ||
      (pending_ > 0 && pending_ >= capacity_)) {
    must_compress_ = true;
    compress();
    must_compress_ = false;
  }
  set_poles(poles_needed());
  for (Index first = 0; first < pending_; first += block_size()) {
    extend_factors(first, std::min(block_size(), pending_ - first));
  }
  outdated_ = false;
}

void ShiftedStore::extend_factors(Index first, Index count) {
  const Index poles = weights_.size();
  if (couplings_.rows() < capacity_ || couplings_.cols() < count * poles) {
    couplings_.resize(capacity_, count * poles);
  }
  if (duals_.cols() != poles) duals_.resize(block_size(), poles);
  auto couplings = couplings_.topLeftCorner(first + count, count * poles);
  couple(first, count, couplings);
  factors_.extend(first, couplings, duals_.topRows(count));
}

Index ShiftedStore::stage(const Rows& offered, double scale) {
  const Index most = std::min({offered.count(), block_size(), capacity_ - pending_});
  load_rows(offered.slice(0, most), scale);
  // A row may follow only while the poles cover A with the rows before it.
  Index count = 1;
  for (double top = highest() + mass_; count < most; ++count) {
    if (!((top += squared_length(pending_ + count - 1)) <= covered_)) break;
  }
  extend_factors(pending_, count);
  return count;
}

void ShiftedStore::keep(Index count) {
  for (Index b = 0; b < count; ++b) mass_ += squared_length(pending_ + b);
  keep_rows(count);
  pending_ += count;
}

Matrix ShiftedStore::whiten(const VectorView& x) const {
  Matrix whitened(pending_, weights_.size());
  project(x, 0, whitened);
  factors_.solve_in_place(whitened);
  return whitened;
}

Vector ShiftedStore::multiply(const VectorView& x) const {
  Vector loads(pending_), product = Vector::Zero(dimension_);
  multiply_rows(loads, rows(0, pending_), x);
  add_rows(product, rows(0, pending_), loads);
  add_base_product(x, product);
  return product;
}

Vector ShiftedStore::apply(const VectorView& b) {
  prepare();
  const Vector x = to_basis(b);
  Matrix coefficients = whiten(x);
  factors_.solve_transposed_in_place(coefficients);
  return from_basis(combine(x, 1, coefficients));
}

Vector ShiftedStore::apply_inverse(const VectorView& v) {
  prepare();
  return from_basis(multiply(power_ == Power::kInverse ? to_basis(v) : to_basis(apply(v))));
}

void ShiftedStore::scale(double factor) {
  scale_matrix(factor);
  if (pending_ > 0) rows(0, pending_) *= std::sqrt(factor);
  mass_ *= factor;
  outdated_ = true;
}

void ShiftedStore::reset() {
  reset_matrix();
  pending_ = 0;
  mass_ = row_mass_ = 0;
  must_compress_ = false;
  outdated_ = true;
}

void ShiftedStore::transfer(const Archive& archive) {
  archive.field("pending", pending_, capacity_for(simd::kLine));
  archive.field("mass", mass_);
  archive.field("row_mass", row_mass_);
  archive.field("outdated", outdated_);
  archive.field("must_compress", must_compress_);
  reserve_rows(std::max<Index>(pending_, 1));
  archive.block("rows", rows(0, pending_));
  transfer_matrix(archive);

  Index poles = weights_.size();
  archive.field("poles", poles, kMostPoles);
  archive.require(poles % simd::kLine == 0 && (poles > 0 || outdated_), "poles");
  if (poles == 0) return;
  archive.require(pending_ <= capacity_for(poles), "pending");
  if (archive.loading()) set_poles(poles);
  if (!outdated_) factors_.transfer(archive, pending_);
}

}  // namespace varinorm
