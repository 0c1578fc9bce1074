#include "varinorm/batch/slopes.h"

#include "varinorm/base/hashing.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

constexpr Index kFolds = SlopesRequest::kFolds;

// Each run of kFolds positions has one row in each fold, from a random start.
Index fold_at(Index position, Index seed) {
  return (position + static_cast<Index>(kFolds * uniform_at(position / kFolds, seed + 1))) % kFolds;
}

// Goes through a stretch a slab at a time. A slab is standardised into cache and meets both
// products there, so the rows are read once and never copied whole.
template <class Scalar>
class Sweep {
 public:
  Sweep(const SlopesRequest& request, Slopes& sums)
      : request_(request), design_(*request.design), sums_(sums), columns_(request.points.cols()) {
    const Index depth = round_up(design_.block(), 16);
    const Index width = round_up(columns_, simd::kLanesOf<Scalar>);
    dense_.setZero(kSlab, depth + (depth % 128 == 0) * 16);  // rows must not share cache sets
    points_.setZero(depth, width);
    gradient_ = points_;
    points_.topLeftCorner(design_.block(), columns_) =
        request.points.topRows(design_.block()).template cast<Scalar>();
    scores_.resize(kSlab, width);
    by_output_.resize(kSlab, columns_);
  }

  void run(const Stretch& stretch) {
    stretch.read_each([&](const LabelledRows& input, Index t, Index position) {
      load(input, t, position);
      if (count_ == kSlab) use_slab();
    });
    if (count_ > 0) use_slab();
    sums_.gradient.topRows(design_.block()) +=
        gradient_.topLeftCorner(design_.block(), columns_).template cast<double>();
  }

 private:
  std::span<const Entry> entries(Index r) const {
    return {entries_.data() + ends_[r], entries_.data() + ends_[r + 1]};
  }

  void load(const LabelledRows& input, Index t, Index position) {
    const double weight = design_.weight(input, t);
    // No small weight makes up for the exponential of a far cell.
    const bool far = weight < input.weight(t) / design_.scaling.weight_unit;
    if (weight == 0 || (far && request_.loss.kind == Family::kTweedie)) return;
    const Index r = count_++;
    design_.standardise(input.rows, t, &dense_(r, 0), entries_);
    ends_[count_] = entries_.size();
    weights_[r] = static_cast<Scalar>(weight);
    targets_[r] = static_cast<Scalar>(design_.scaling.target(input.targets_of(t), request_.target));
    positions_[r] = position;
    const bool counted = input.weight(t) > request_.counted_above;
    folds_[r] = counted ? -1 : static_cast<Scalar>(fold_at(position, request_.seed));
  }

  // The rest of a short slab keeps whatever was there, with no weight.
  void use_slab() {
    weights_.tail(kSlab - count_).setZero();
    score();
    differentiate();
    accumulate();
    if (request_.with_curvature) add_curvature();
    entries_.clear();
    count_ = 0;
  }

  void score() {
    scores_.setZero();
    simd::add_thin_product(scores_.data(), round_up(count_, simd::kTileRows), scores_.cols(),
                           dense_.data(), dense_.cols(), 1, points_.data(), design_.block());
    for (Index r = 0; r < count_; ++r) {
      for (const auto [i, value] : entries(r))
        add_multiple(&scores_(r, 0), value, &request_.points(i, 0));
    }
    by_output_ = scores_.leftCols(columns_);
  }

  void differentiate() {
    const Index models = request_.models(), outputs = columns_ / models;
    const auto mean_share = static_cast<Scalar>(1.0 / static_cast<double>(models));
    curvatures_.setZero();
    for (Index f = 0; f < models; ++f) {
      auto slopes = by_output_.middleCols(f * outputs, outputs);
      request_.loss.template evaluate<Scalar>(slopes, targets_, loss_);
      Slab<Scalar> learned = weights_;
      if (request_.folds > 0) {
        const Slab<Scalar> held =
            weights_ * ((folds_ == static_cast<Scalar>(f)).template cast<Scalar>() +
                        (folds_ < 0).template cast<Scalar>() / kFolds);
        sums_.held_out_loss += (held * loss_.plain).sum();
        learned -= held;
      }
      slopes.colwise() *= learned;
      sums_.loss += (learned * loss_.smooth).sum();
      sums_.plain_loss += (learned * loss_.plain).sum();
      sums_.spread += mean_share * (weights_ * loss_.spread).sum();
      if (request_.loss.kind == Family::kTweedie) sums_.pearson += (learned * loss_.pearson).sum();
      curvatures_ += mean_share * learned * loss_.curvature;
    }
    sums_.curvature += curvatures_.sum();
    scores_.leftCols(columns_) = by_output_;
  }

  void accumulate() {
    simd::add_thin_product(gradient_.data(), round_up(design_.block(), simd::kTileRows),
                           gradient_.cols(), dense_.data(), 1, dense_.cols(), scores_.data(),
                           count_);
    for (Index r = 0; r < count_; ++r) {
      for (const auto [i, value] : entries(r))
        add_multiple(&sums_.gradient(i, 0), value, &scores_(r, 0));
    }
  }

  void add_curvature() {
    for (Index r = 0; r < count_; ++r) {
      const double curvature = curvatures_[r];
      for (const auto [i, value] : entries(r)) sums_.diagonal[i] += curvature * value * value;
      const auto row = dense_.row(r).head(design_.block());
      const double chance = std::min(1.0, curvature * row.squaredNorm() / request_.sure_curvature);
      if (curvature == 0 || !(uniform_at(positions_[r], request_.seed + 2) < chance)) continue;
      Eigen::Map<Vector>(sums_.block.next_row(), design_.block()) =
          std::sqrt(curvature / chance) * row.template cast<double>();
    }
  }

  template <class To, class From>
  void add_multiple(To* __restrict to, double factor, const From* __restrict from) const {
    for (Index k = 0; k < columns_; ++k) to[k] += static_cast<To>(factor * from[k]);
  }

  const SlopesRequest& request_;
  const Design& design_;
  Slopes& sums_;
  Index columns_, count_ = 0;
  MatrixOf<Scalar> dense_, points_, gradient_, scores_;
  Slabs<Scalar> by_output_;
  std::vector<Entry> entries_;
  std::size_t ends_[kSlab + 1] = {};
  Index positions_[kSlab];
  Slab<Scalar> weights_, curvatures_, targets_ = Slab<Scalar>::Zero(), folds_ = targets_;
  SlabLoss<Scalar> loss_;
};

}  // namespace

Costs SquaresRequest::costs() const {
  return {300 + BlockSum::row_cost(width(), room), 20, BlockSum::split_cost(width(), room)};
}

void SquaresRequest::add(BlockSum& sum, const Stretch& stretch) const {
  std::vector<Entry> none;
  stretch.read_each([&](const LabelledRows& input, Index t, Index) {
    const double weight = design->weight(input, t);
    if (weight == 0) return;
    Eigen::Map<Vector> row(sum.next_row(), width());
    design->standardise(input.rows, t, row.data(), none);
    for (Index k = 0; k < input.width; ++k)
      row[design->block() + k] = design->scaling.target(input.targets_of(t), k);
    if (weight != 1) row *= std::sqrt(weight);
  });
}

void SquaresRequest::transfer(const Archive& archive) {
  design->transfer(archive.section("design"));
  archive.field("room", room);
}

Costs SlopesRequest::costs() const {
  const auto columns = static_cast<double>(points.cols()),
             block = static_cast<double>(design->block());
  Costs costs{500 + 100 * columns + 4 * block * (columns + 8), 20,
              60 * static_cast<double>(points.size())};
  if (design->size() > design->block()) costs.entry += 100 + 16 * columns;
  if (with_curvature) costs.sums += BlockSum::split_cost(design->block(), room);
  return costs;
}

Slopes SlopesRequest::empty_sums() const {
  Slopes sums;
  sums.gradient.setZero(points.rows(), points.cols());
  if (!with_curvature) return sums;
  sums.block = {design->block(), room};
  sums.diagonal.setZero(design->size());
  return sums;
}

void SlopesRequest::add(Slopes& slopes, const Stretch& stretch) const {
  single ? Sweep<float>(*this, slopes).run(stretch) : Sweep<double>(*this, slopes).run(stretch);
}

void SlopesRequest::transfer(const Archive& archive) {
  design->transfer(archive.section("design"));
  loss.transfer(archive.section("loss"));
  transfer_resized(archive, "points", points);
  archive.field("folds", folds, kFolds);
  archive.field("target", target);
  archive.field("seed", seed);
  archive.field("counted_above", counted_above);
  archive.field("single", single);
  archive.field("with_curvature", with_curvature);
  archive.field("room", room);
  archive.field("sure_curvature", sure_curvature);
}

void Slopes::merge(Slopes& other) {
  loss += other.loss;
  plain_loss += other.plain_loss;
  held_out_loss += other.held_out_loss;
  spread += other.spread;
  curvature += other.curvature;
  pearson += other.pearson;
  gradient += other.gradient;
  block.merge(other.block);
  diagonal += other.diagonal;
}

void Slopes::transfer(const Archive& archive) {
  archive.field("loss", loss);
  archive.field("plain_loss", plain_loss);
  archive.field("held_out_loss", held_out_loss);
  archive.field("spread", spread);
  archive.field("curvature", curvature);
  archive.field("pearson", pearson);
  archive.block("gradient", gradient);
  block.transfer(archive.section("block"));
  archive.field("diagonal", diagonal);
}

}  // namespace varinorm
