#include "varinorm/basis/expansion.h"

namespace varinorm {

Expansion::Expansion(const Basis& basis, const Rows& rows, const Ranges* ranges)
    : size_(basis.size()),
      features_(rows.width()),
      sparse_(static_cast<double>(features_ - size_) > 2 * rows.mean_entries()),
      dense_(rows.count(), size_ + (sparse_ ? 0 : features_)) {
  basis.evaluate(rows, dense_.leftCols(size_));
  const auto for_each_cell = [&](Index t, auto&& visit) {
    if (!ranges) return rows.for_each(t, visit);
    ranges->for_each_cell(rows, t,
                          [&](Index i, double cell) { visit(i, ranges->clipped(i, cell)); });
  };
  for (Index t = 0; t < rows.count(); ++t) {
    if (!sparse_) {
      if (rows.sparse()) dense_.row(t).tail(features_).setZero();
      for_each_cell(t, [&](Index i, double cell) { dense_(t, size_ + i) = cell; });
      continue;
    }
    for (Index i = 0; i < size_; ++i) whole_.add_cell(i, dense_(t, i));
    for_each_cell(t, [&](Index i, double cell) {
      whole_.add_cell(size_ + i, cell);
      own_.add_cell(i, cell);
    });
    whole_.end_row({}, 1);
    own_.end_row({}, 1);
  }
}

Rows Expansion::whole() const {
  if (sparse_) return whole_.rows(size_ + features_);
  return {dense_.data(), dense_.rows(), dense_.cols(), dense_.cols()};
}

Rows Expansion::own() const {
  return sparse_ ? own_.rows(features_) : whole().columns(size_, features_);
}

std::unique_ptr<Pass> ExpandingPass::requested(const Archive& request) {
  Index kind = 0;
  request.field("kind", kind);
  if (kind != kKind) return Pass::requested(request);
  Basis basis(BasisKind::kLinear, 0);
  basis.transfer(request.section("basis"), std::numeric_limits<std::int32_t>::max());
  auto inner = Pass::requested(request.section("expanded"));
  auto pass = std::make_unique<ExpandingPass>(std::move(basis), *inner);
  pass->owned_ = std::move(inner);
  return pass;
}

void ExpandingPass::add(const LabelledRows& input, const InterruptCheck& check) {
  constexpr Index kStep = 8 * Expansion::kRows;
  pass_.position = position;
  for (Index first = 0; first < input.rows.count(); first += kStep) {
    const LabelledRows part = input.slice(first, std::min(kStep, input.rows.count() - first));
    const Expansion expansion(basis_, part.rows);
    pass_.add(part.with(expansion.whole()), check);
  }
  position = pass_.position;
}

void ExpandingPass::save_request(const Archive& archive) {
  Index kind = kKind;
  archive.field("kind", kind);
  basis_.transfer(archive.section("basis"), std::numeric_limits<std::int32_t>::max());
  pass_.save_request(archive.section("expanded"));
}

}  // namespace varinorm
