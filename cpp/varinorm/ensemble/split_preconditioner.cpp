#include "varinorm/ensemble/split_preconditioner.h"

#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/saved_lists.h"
#include "varinorm/features/block_choice.h"

namespace varinorm {
namespace {

using simd::line;

// Rows before the first regrouping, of a new matrix and of one that was handed over.
constexpr Index kFirstRegroup = 32, kSettledRegroup = 1024;

// The count of a coordinate that is in use, but has not been sighted lately.
constexpr float kInUse = 0x1p-30f;

constexpr Index kPlacesAhead = 32;  // entries ahead

// Before they are too large for a float to count.
constexpr Index kMostRows = 1 << 23;

}  // namespace

void SplitPreconditioner::multiply(const VectorView& x, VectorSpan out) const {
  Vector part = x(members_);
  block_->multiply(Vector(part), part);
  rare_.multiply(x, out);
  out(members_) = part;
}

void SplitPreconditioner::solve(const VectorView& b, VectorSpan out) const {
  Vector part = b(members_);
  block_->solve(part, part);
  rare_.solve(b, out);
  out(members_) = part;
}

Index SplitPreconditioner::block_rows(Index offered) const {
  return block_->block_rows(std::min(offered, next_regroup_ - rows_));
}

void SplitPreconditioner::split(const Batch& batch) {
  const Index old_size = std::ssize(members_);
  const Index room =
      block_->layout() == Layout::kSketch ? allowance_ : std::min(allowance_, kWidestDense);
  for (auto entry = batch.entries.begin(); !has_rare_ && entry != batch.entries.end(); ++entry) {
    Place& place = places_[entry->coordinate];
    if (place.slot >= 0 || (has_rare_ = std::ssize(members_) > room)) continue;
    place.slot = static_cast<std::int32_t>(members_.size());
    members_.push_back(entry->coordinate);
  }
  const Index size = std::ssize(members_), count = batch.count();
  if (size > old_size) block_->grow(size, outputs_, ridge_);

  block_batch_.examples = batch.examples;
  if (block_batch_.dense.rows() < count || block_batch_.dense.cols() != size)
    block_batch_.dense.resize(count, size);
  block_batch_.dense.topRows(count).setZero();
  rare_batch_.entries.resize(batch.entries.size() + 1);
  rare_batch_.ends.resize(count);
  Entry* rare = rare_batch_.entries.data();
  const Entry* last = batch.entries.data() + std::max<std::size_t>(batch.entries.size(), 1) - 1;
  used_.resize(used_.size() + batch.entries.size() + 1);
  Index* fresh = std::to_address(used_.end()) - batch.entries.size() - 1;
  for (Index t = 0; t < count; ++t) {
    double *dense = &block_batch_.dense(t, 0), spare;
    for (const Entry& entry : batch.row(t)) {  // with no branch
      __builtin_prefetch(&places_[std::min(&entry + kPlacesAhead, last)->coordinate]);
      Place& place = places_[entry.coordinate];
      *fresh = entry.coordinate;
      fresh += place.sightings++ == 0;
      *(place.slot >= 0 ? dense + place.slot : &spare) = entry.value;
      *rare = entry;
      rare += place.slot < 0;
    }
    rare_batch_.ends[t] = rare - rare_batch_.entries.data();
  }
  rare_batch_.entries.resize(rare_batch_.ends.back());
  used_.resize(fresh - used_.data());
  rows_ += count;
}

void SplitPreconditioner::gather(const MatrixView& points) {
  block_points_.resize(std::ssize(members_), points.cols());
  for (Index j = 0; j < block_points_.rows(); ++j) {
    for (Index k = 0; k < points.cols(); k += kExperts)
      line(&block_points_(j, k)) = line(&points.coeffRef(members_[j], k));
  }
}

void SplitPreconditioner::scatter(MatrixSpan points) const {
  for (Index j = 0; j < block_points_.rows(); ++j) {
    for (Index k = 0; k < points.cols(); k += kExperts)
      line(&points(members_[j], k)) = line(&block_points_(j, k));
  }
}

Index SplitPreconditioner::learn(Batch& batch, Index first, Experts& experts, MatrixSpan points) {
  if (first == 0) split(batch);
  gather(points);
  DiagonalPreconditioner::Rounds rare(rare_, rare_batch_, first, experts, points);
  block_batch_.predictions.swap(batch.predictions);
  const Index count = block_->learn_beside(has_rare_ ? &rare : nullptr, block_batch_, first,
                                           experts, block_points_);
  block_batch_.predictions.swap(batch.predictions);
  scatter(points);
  return count;
}

bool SplitPreconditioner::regroup() {
  if (rows_ < next_regroup_) return false;
  const auto rows = static_cast<double>(rows_);
  std::vector<Sighted> columns;
  for (const Index i : used_) {
    if (i > 0) columns.push_back({i, places_[i].sightings});
  }
  allowance_ = std::max(allowance_, block_allowance(count_often(columns, rows)));
  if (rows_ >= kMostRows) {
    for (const Index i : used_) places_[i].sightings = std::max(places_[i].sightings / 2, kInUse);
    rows_ /= 2;
  }
  next_regroup_ = 2 * rows_;
  if (!has_rare_) return false;

  // A member has the benefit of the doubt, since leaving loses its correlations for good.
  const auto is_member = [&](Index i) { return places_[i].slot >= 0; };
  for (Sighted& column : columns) column.count *= is_member(column.coordinate) ? 1.5 : 1;
  auto chosen = choose_block(std::move(columns), rows, allowance_);
  if (chosen.size() == members_.size() && std::ranges::all_of(chosen, is_member)) return false;
  set_members(std::move(chosen));
  return true;
}

// In O(members^3), however wide the model is.
void SplitPreconditioner::set_members(std::vector<Index> chosen) {
  Curvature both = block_->curvature();  // on the old members, and then those that join
  std::vector<Index> slots;
  Index size = both.block_size();
  both.diagonal.conservativeResize(size + std::ssize(chosen));
  both.diagonal.tail(std::ssize(chosen)).setZero();
  for (const Index i : chosen) {
    slots.push_back(places_[i].slot >= 0 ? places_[i].slot : size++);
    if (places_[i].slot < 0) both.diagonal[slots.back()] = rare_.exchange(i, ridge_);
  }
  both = both.regrouped(slots);
  const std::vector<Index> old_members = members_;
  assign_block(std::move(chosen), both);
  for (Index j = 0; const Index i : old_members) {
    if (places_[i].slot < 0) rare_.exchange(i, both.diagonal[j]);
    ++j;
  }
  for (const Index i : members_) note_use(i);
  has_rare_ = used_.size() > members_.size();
}

void SplitPreconditioner::snapshot(const MatrixView& points) {
  rare_.snapshot(points);
  if (points.rows() == 0) return block_->snapshot(points);
  gather(points);
  block_->snapshot(block_points_);
}

void SplitPreconditioner::rescale(std::span<const UnitChange> changes, const Vector& increments) {
  std::vector<UnitChange> in_block;
  std::vector<Index> positions;
  for (Index j = 0; j < std::ssize(changes); ++j) {
    if (const Index slot = places_[changes[j].coordinate].slot; slot >= 0) {
      in_block.push_back({slot, changes[j].ratio});
      positions.push_back(j);
    } else {
      rare_.rescale(changes.subspan(j, 1), increments);
    }
  }
  if (!in_block.empty()) block_->rescale(in_block, increments(positions));
}

double SplitPreconditioner::under_rows(Index coordinate, double ridge) const {
  const Index slot = places_[coordinate].slot;
  return slot >= 0 ? block_->under_rows(slot, ridge) : ridge;
}

void SplitPreconditioner::add_ridge(const VectorView& increments) {
  block_->add_ridge(Vector(increments(members_)));
  Vector rest = increments;
  rest(members_).setZero();
  rare_.add_ridge(rest);
}

void SplitPreconditioner::subtract_solved(std::span<const Index> coordinates, const Matrix& forces,
                                          MatrixSpan points) {
  std::vector<Index> slots, positions;
  for (Index j = 0; j < forces.rows(); ++j) {
    if (const Index slot = places_[coordinates[j]].slot; slot >= 0) {
      slots.push_back(slot);
      positions.push_back(j);
    }
  }
  gather(points);  // first, so that scattering undoes what the diagonal does to the members
  rare_.subtract_solved(coordinates, forces, points);
  if (slots.empty()) return;
  block_->subtract_solved(slots, forces(positions, Eigen::placeholders::all), block_points_);
  scatter(points);
}

Vector SplitPreconditioner::inverse_diagonal() const {
  Vector result = rare_.inverse_diagonal();
  result(members_) = block_->inverse_diagonal();
  return result;
}

Vector SplitPreconditioner::leverages(const Batch& rows) {
  Batch parts;  // the block reads the dense one, and the diagonal the entries
  parts.examples = rows.examples;
  parts.dense.setZero(rows.count(), std::ssize(members_));
  for (Index t = 0; t < rows.count(); ++t) {
    for (const Entry& entry : rows.row(t)) {
      const Index slot = places_[entry.coordinate].slot;
      if (slot >= 0) parts.dense(t, slot) = entry.value;
      if (slot < 0) parts.entries.push_back(entry);
    }
    parts.ends.push_back(parts.entries.size());
  }
  return block_->leverages(parts) + rare_.leverages(parts);
}

Curvature SplitPreconditioner::curvature() const {
  Curvature whole = rare_.curvature(), block = block_->curvature();
  whole.diagonal(members_) = block.diagonal;
  whole.members = members_;
  whole.rows = std::move(block.rows);
  return whole;
}

void SplitPreconditioner::add(const Curvature& more) {
  std::vector<Index> both = members_;
  for (const Index i : more.members) {
    if (places_[i].slot < 0) both.push_back(i);
  }
  if (both.size() > members_.size()) set_members(std::move(both));
  const Curvature aligned = more.regrouped(members_);
  block_->add(
      {Vector::Zero(aligned.block_size()), first_indices(aligned.block_size()), {}, aligned.rows});
  add_ridge(aligned.diagonal);
  count_afresh();
}

void SplitPreconditioner::assign(const Curvature& whole) {
  assign_block(whole.members, whole);
  Curvature rest{whole.diagonal, {}, {}, {}};
  rest.diagonal(members_).setConstant(ridge_);
  rare_.assign(rest);
  count_afresh();
}

// Counts of sightings from elsewhere are not known.
void SplitPreconditioner::count_afresh() {
  for (const Index i : std::exchange(used_, {})) places_[i].sightings = 0;
  for (Index i = 0; i < dimension(); ++i) {
    if (in_use(i)) note_use(i);
  }
  has_rare_ = used_.size() > members_.size();
  rows_ = 0;
  next_regroup_ = std::max(kSettledRegroup, 4 * std::ssize(members_));
}

void SplitPreconditioner::note_use(Index i) {
  if (places_[i].sightings > 0) return;
  places_[i].sightings = kInUse;
  used_.push_back(i);
}

// The curvature's members, in whatever coordinates it has, become these.
void SplitPreconditioner::assign_block(std::vector<Index> members, const Curvature& from) {
  renew_block(std::move(members), from.block_size() > kWidestDense + 1);
  block_->assign(
      {from.diagonal(from.members), first_indices(from.block_size()), from.gram, from.rows});
}

void SplitPreconditioner::renew_block(std::vector<Index> members, bool sketched) {
  const Index size = std::ssize(members);
  if (block_ && block_->layout() == Layout::kDense) precision_ = block_->shape().precision;
  if (sketched) {
    block_ = std::make_unique<SketchedPreconditioner>(size, kAutomaticSketch);
  } else {
    block_ = std::make_unique<DensePreconditioner>(size, precision_);
  }
  block_->grow(size, outputs_, ridge_);
  block_->reset(ridge_, 0);
  if (places_.empty()) places_.resize(1);
  for (const Index i : members_) places_[i].slot = -1;
  members_ = std::move(members);
  for (Index j = 0; j < size; ++j) places_[members_[j]].slot = static_cast<std::int32_t>(j);
}

void SplitPreconditioner::leaders_replaced(const MatrixView& points) {
  gather(points);
  block_->leaders_replaced(block_points_);
}

void SplitPreconditioner::reset(double ridge, Index often) {
  ridge_ = ridge;
  rare_.reset(ridge, often);
  for (const Index i : std::exchange(used_, {})) places_[i].sightings = 0;
  renew_block({0}, often > kWidestDense);
  note_use(0);
  has_rare_ = false;
  allowance_ = block_allowance(often);
  rows_ = 0;
  next_regroup_ = std::max(kFirstRegroup, 4 * often);  // which costs O(members^3)
}

void SplitPreconditioner::grow(Index dimension, Index outputs, double ridge) {
  if (outputs != outputs_) block_->grow(std::ssize(members_), outputs, ridge);
  outputs_ = outputs;
  rare_.grow(dimension, outputs, ridge);
  resize_with_room(places_, dimension);
}

void SplitPreconditioner::transfer(const Archive& archive, std::span<const Index> used) {
  std::vector<Index> members = members_;
  Index size = std::ssize(members);
  bool sketched = block_->layout() == Layout::kSketch;
  archive.field("size", size, dimension());
  archive.field("sketched", sketched);
  transfer_list(archive, "members", members, size, 0, static_cast<double>(dimension() - 1));
  if (archive.loading()) {
    archive.require(size > 0 && members[0] == 0 && (sketched || size <= kWidestDense + 1), "size");
    renew_block(members, sketched);
    for (Index j = 0; j < size; ++j) archive.require(places_[members[j]].slot == j, "members");
    if (rare_.has_snapshot()) block_->snapshot(Matrix::Zero(size, outputs_ * kExperts));
  }
  archive.field("has_rare", has_rare_);
  archive.field("allowance", allowance_);
  archive.field("next_regroup", next_regroup_);
  archive.field("rows", rows_, next_regroup_ - 1);
  transfer_values(archive, "sightings", std::ssize(used), kInUse, 0x1p60,
                  [&](Index i) -> float& { return places_[used[i]].sightings; });
  if (archive.loading()) used_.assign(used.begin(), used.end());
  block_->transfer(archive.section("block"), {});
  rare_.transfer(archive.section("rare"), used);
}

}  // namespace varinorm
