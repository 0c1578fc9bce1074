#include "varinorm/basis/basis.h"

#include "varinorm/base/pool.h"

namespace varinorm {
namespace {

Index ramps_of(const Knots& knots, Index input) {
  return knots.count(input) > 2 ? knots.count(input) - 1 : 0;
}

}  // namespace

Basis Basis::rebuilt(const TrainingRows& rows, const Family& family, Index outputs, Index draws,
                     const InterruptCheck& check) const {
  const bool additive = kind_ == BasisKind::kAdditive;
  Basis next(kind_, most_);
  next.knots_ = Knots(rows.kept.rows(rows.features).slice(0, rows.count()),
                      additive ? most_ : Knots::kMost * Knots::kMostInputs);
  if (!additive && next.knots_.inputs() > 0 && !rows.learned.empty()) {
    const Index hidden = round_up(std::min(most_, rows.count() / 2 + 1), Network::kPack);
    next.network_ = network_.carried_over(knots_, next.knots_, hidden, outputs);
    train(next.network_, next.knots_, rows, family, draws, check);
  }
  next.lay_out();
  return next;
}

void Basis::lay_out() {
  Index size = 0;
  for (Index j = 0; kind_ == BasisKind::kAdditive && j < knots_.inputs(); ++j)
    size += ramps_of(knots_, j);
  if (!network_.empty()) {
    size = network_.hidden() - 1;
    curves_ = knots_.levels().cast<float>() + network_.bends;
  }
  size_ = std::min(size, most_);
}

void Basis::evaluate(const Rows& rows, MatrixSpan out) const {
  if (size_ == 0) return;
  parallel_for(ceil_div(rows.count(), kSlab), [&](Index i) {
    const Index first = i * kSlab, count = std::min(kSlab, rows.count() - first);
    const Rows slab = rows.slice(first, count);
    network_.empty() ? set_ramps(slab, out.middleRows(first, count))
                     : set_units(slab, out.middleRows(first, count));
  });
}

void Basis::set_ramps(const Rows& rows, MatrixSpan out) const {
  Vector positions(knots_.inputs());
  for (Index r = 0; r < rows.count(); ++r) {
    knots_.positions(rows, r, positions.data());
    for (Index j = 0, done = 0; done < size_; ++j) {
      const int count = static_cast<int>(std::min(ramps_of(knots_, j), size_ - done));
      double* ramps = &out(r, done);
      for (int k = 0; k < count; ++k) ramps[k] = std::min(std::max(positions[j] - k, 0.0), 1.0);
      done += count;
    }
  }
}

void Basis::set_units(const Rows& rows, MatrixSpan out) const {
  Vector positions(knots_.inputs());
  Network::Units units = network_.make_units(rows.count());
  for (Index r = 0; r < rows.count(); ++r) {
    knots_.positions(rows, r, positions.data());
    Network::set_inputs(curves_, positions.data(), r, units);
  }
  network_.forward(units, rows.count());
  out = units[Network::kLayers - 1].block(0, 1, rows.count(), size_).cast<double>();
}

void Basis::transfer(const Archive& archive, Index features) {
  auto kind = static_cast<Index>(kind_);
  archive.field("kind", kind, static_cast<Index>(BasisKind::kNonlinear));
  kind_ = static_cast<BasisKind>(kind);
  archive.field("most", most_);
  knots_.transfer(archive.section("knots"), features);
  network_.transfer(archive.section("network"), knots_.inputs());
  if (archive.loading()) lay_out();
}

}  // namespace varinorm
