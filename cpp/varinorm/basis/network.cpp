#include "varinorm/basis/network.h"

#include "varinorm/base/hashing.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

// Of unit variance in each weighted sum. The constant's weights spread the first layer's kinks.
Singles random_weights(Index used, Index rows, Index columns, Index layer) {
  const double scale = std::sqrt(12 / static_cast<double>(used));
  return Singles::NullaryExpr(rows, columns, [&](Index i, Index j) {
    const double size = i > used ? 0 : i > 0 ? scale : layer == 0 ? std::sqrt(3.0) : 0;
    return static_cast<float>(size * (uniform_at(j, Network::kLayers * i + layer) - 0.5));
  });
}

}  // namespace

Network Network::carried_over(const Knots& from, const Knots& to, Index width,
                              Index new_outputs) const {
  const Index inputs = to.inputs(), first = std::min(width, kWidestFirst);
  const Index kept = std::min(weights[0].cols(), first), kept_last = std::min(hidden(), width);
  Network next{
      new_outputs,
      Singles::Zero(inputs, Knots::kMost),
      {random_weights(inputs, round_up(inputs + 1, kPack), first, 0),
       random_weights(first, first, width, 1), Singles::Zero(width, round_up(new_outputs, kPack))}};
  if (empty()) return next;
  // An old unit starts deaf to whatever is new, so the scores stay as they were.
  next.weights[0].leftCols(kept).setZero();
  next.weights[0].row(0).head(kept) = weights[0].row(0).head(kept);
  for (Index j = 0; j < inputs; ++j) {
    const auto found = std::ranges::lower_bound(from.columns(), to.columns()[j]);
    if (found == from.columns().end() || *found != to.columns()[j]) continue;
    const Index old = found - from.columns().begin();
    next.weights[0].row(j + 1).head(kept) = weights[0].row(old + 1).head(kept);
    for (Index k = 0; k < to.count(j); ++k) {
      next.bends(j, k) =
          interpolate(&bends(old, 0), static_cast<float>(from.position(old, to.at(j, k))));
    }
  }
  next.weights[1].leftCols(kept_last).setZero();
  next.weights[1].topLeftCorner(kept, kept_last) = weights[1].topLeftCorner(kept, kept_last);
  if (outputs == new_outputs) next.weights[2].topRows(kept_last) = weights[2].topRows(kept_last);
  return next;
}

Network::Units Network::make_units(Index rows) const {
  rows = round_up(rows, simd::kTileRows);
  Units units;
  units[0].setZero(rows, weights[0].rows());
  units[0].col(0).setOnes();
  for (Index layer = 0; layer < kLayers; ++layer)
    units[layer + 1].setZero(rows, weights[layer].cols());
  return units;
}

void Network::forward(Units& units, Index rows) const {
  rows = round_up(rows, simd::kTileRows);
  for (Index layer = 0; layer < kLayers; ++layer) {
    const Singles& in = units[layer];
    Eigen::Map<Eigen::ArrayXf> out(units[layer + 1].data(), rows * weights[layer].cols());
    out.setZero();
    simd::add_thin_product(out.data(), rows, weights[layer].cols(), in.data(), in.cols(), 1,
                           weights[layer].data(), layer == 0 ? bends.rows() + 1 : in.cols());
    if (layer + 1 == kLayers) return;
    out = out.max(kLeak * out);
    units[layer + 1].col(0).setOnes();
  }
}

bool Network::operator==(const Network& other) const {
  const auto same = [](const Singles& a, const Singles& b) {
    return a.rows() == b.rows() && a.cols() == b.cols() && a == b;
  };
  return same(bends, other.bends) && std::ranges::equal(weights, other.weights, same);
}

void Network::transfer(const Archive& archive, Index inputs) {
  Index width = hidden();
  archive.field("outputs", outputs);
  if (empty()) {
    *this = {};
    return;
  }
  archive.field("hidden", width);
  archive.require(width > 0 && width % kPack == 0, "hidden");
  const auto singles = [&](const std::string& name, Singles& values, Index rows, Index columns) {
    MatrixSpan saved = archive.slot(name, rows, columns);
    if (archive.loading()) {
      values = saved.cast<float>();
    } else {
      saved = values.cast<double>();
    }
  };
  singles("bends", bends, inputs, Knots::kMost);
  singles("first", weights[0], round_up(inputs + 1, kPack), std::min(width, kWidestFirst));
  singles("second", weights[1], weights[0].cols(), width);
  singles("last", weights[2], width, round_up(outputs, kPack));
}

}  // namespace varinorm
