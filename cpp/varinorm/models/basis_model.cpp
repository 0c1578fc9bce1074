#include "varinorm/models/basis_model.h"

#include <stdexcept>

namespace varinorm {
namespace {

// Of training, at each rebuild.
constexpr Index kEpochs = 24, kLeastDraws = 4000, kMostDraws = 90000;

// A snapshot costs about as much as a window's rows, for each this many columns.
constexpr Index kSnapshotColumns = 4096;

}  // namespace

BasisModel::BasisModel(Index features, Index classes, ModelOptions options)
    : LinearModel(std::move(options)),
      basis_(options_.basis, options_.basis_size),
      linear_(make_part(0, features, classes)),
      curved_(make_part(0, features, classes)),
      blending_(family(), outputs(), options_.horizon) {
  ranges_.grow(features);
}

std::unique_ptr<LinearModel> BasisModel::make_part(Index basis_columns, Index features,
                                                   Index classes) const {
  ModelOptions plain = options_;
  plain.basis = BasisKind::kLinear;
  return make(basis_columns + features, classes, std::move(plain));
}

void BasisModel::learn(const LabelledRows& input, const InterruptCheck& check) {
  LabelledRows none = input;
  none.order.emplace();
  linear_->learn(none, check);  // checks every row
  for (Index i = 0; i < input.count();) {
    if (schedule_.due()) rebuild(input.shuffled, check);  // one was interrupted
    KeptRows rows;
    std::vector<Index> picked;
    bool far = false;  // such a row is played alone
    for (Index room = schedule_.until_pause();
         i < input.count() && room > 0 && rows.count() < Expansion::kRows && !far; ++i) {
      const Index t = input.row_at(i);
      const bool learned = input.weight(t) > 0;
      far = !ranges_.admit(input.rows, t, learned);
      if (far && !picked.empty()) {
        far = false;
        break;
      }
      rows.add(input.rows, t, input.targets_of(t), input.weight(t));
      picked.push_back(t);
      room -= learned;
    }
    const Index before = schedule_.rows();
    play(input, rows, picked, far);
    if (schedule_.rows() > before) pause(input.shuffled, check);
    if (check) check();
  }
}

void BasisModel::play(const LabelledRows& input, const KeptRows& kept,
                      std::span<const Index> picked, bool far) {
  const Index count = kept.count(), width = outputs();
  const bool blends = !options_.solves();
  LabelledRows given = kept.labelled(features());
  given.shuffled = input.shuffled;
  Matrix scores(2 * count, width);  // the linear model's, and then the curved one's
  const auto learn_both = [&](const LabelledRows& labelled, const Expansion& rows, bool scored) {
    LabelledRows own = labelled.with(rows.own()), whole = labelled.with(rows.whole());
    if (scored && blends) own.scores = &scores(0, 0);
    if (scored && (blends || input.scores)) whole.scores = &scores(count, 0);
    linear_->learn(own);
    curved_->learn(whole);
  };
  // A far row is scored as clipped, and then learned as it is.
  const Expansion scored(basis_, given.rows, far ? &ranges_ : nullptr);
  if (far) {
    const double nothing = 0;
    LabelledRows unlearned = given;
    unlearned.weights.emplace(&nothing, 1);
    learn_both(unlearned, scored, true);
    learn_both(given, Expansion(basis_, given.rows), false);
    if (kept.weights[0] > 0) ranges_.widen(given.rows, 0);
  } else {
    learn_both(given, scored, true);
  }

  for (Index t = 0; t < count; ++t) {
    const auto linear = scores.row(t), curved = scores.row(count + t);
    const Targets targets = kept.targets_of(t);
    const double weight = kept.weights[t];
    if (input.scores) {
      Eigen::Map<Eigen::RowVectorXd> out(input.scores + picked[t] * width, width);
      out = curved;
      if (blends) out = linear + blending_.progressive_share() * (curved - linear);
    }
    if (weight == 0) continue;
    if (!schedule_.fixed()) reservoir_.add(given.rows, t, targets, weight, schedule_.rows());
    schedule_.advance(1);
    if (!blends) continue;
    if (!input.shuffled)
      blending_.observe_stale(scored.own(), scored.whole(), t, targets, weight, schedule_.rows(),
                              input.stale && !far ? input.stale + picked[t] * width : nullptr);
    Vector both(2 * width);
    both << linear.transpose(), curved.transpose();
    blending_.observe({std::move(both), {targets.begin(), targets.end()}, weight}, input.shuffled,
                      schedule_, reservoir_.capacity());
  }
}

// What is due at fixed counts of rows, so that how they are split among calls changes nothing.
void BasisModel::pause(bool shuffled, const InterruptCheck& check) {
  const Index rows = schedule_.rows();
  const bool rebuilds = schedule_.due();
  if (rebuilds) rebuild(shuffled, check);
  if (options_.solves()) return;
  if (rows % Schedule::kWindow == 0) reservoir_.thin(rows, features());
  const Index period = Schedule::kWindow * ceil_div(curved_->features() + 1, kSnapshotColumns);
  if (shuffled) {
    blending_.drop_snapshot();
  } else if (rebuilds || rows % period == 0) {
    blending_.snapshot(*linear_, *curved_);
  }
}

void BasisModel::rebuild(bool shuffled, const InterruptCheck& check) {
  // Under a horizon the latest labels have not come yet.
  const Index late = shuffled ? 0 : std::max<Index>(options_.horizon - 1, 0);
  const TrainingRows rows = reservoir_.before(schedule_.rows() - late, features());
  if (rows.count() == 0) return schedule_.rebuilt(reservoir_.capacity());
  // More inputs make a draw dearer, until the linear models cost more than the network anyway.
  constexpr Index kFirst = Network::kWidestFirst;
  const Index most = kMostDraws * kFirst / (kFirst + std::min(2 * knots().inputs(), kFirst));
  const Index draws = std::clamp(kEpochs * rows.count(), kLeastDraws, most);
  Basis basis = basis_.rebuilt(rows, family(), outputs(), draws, check);
  auto curved = make_part(basis.size(), features(), classes());
  LabelledRows kept = reservoir_.kept().labelled(features());
  kept.shuffled = shuffled;
  for (Index first = 0; first < kept.count(); first += Expansion::kRows) {
    const LabelledRows part = kept.slice(first, std::min(Expansion::kRows, kept.count() - first));
    curved->learn(part.with(Expansion(basis, part.rows).whole()), check);
  }
  adopt(std::move(basis), std::move(curved));
  blending_.fade();
  // Exact sums need every row, so their basis is the last that a whole reservoir can give.
  if (!options_.solves() || 2 * schedule_.rows() <= reservoir_.capacity()) return;
  schedule_.fix();
  reservoir_.thin(schedule_.rows(), features(), kRowsOfFixedBasis);
}

void BasisModel::adopt(Basis basis, std::unique_ptr<LinearModel> curved) {
  basis_ = std::move(basis);
  curved_ = std::move(curved);
  ranges_.follow(basis_.knots());
  blending_.drop_snapshot();
  schedule_.rebuilt(reservoir_.capacity());
}

template <class Use>
void BasisModel::score_in_blocks(const Rows& rows, const InterruptCheck& check, const Use& use) {
  check_width(rows, features());
  for (Index first = 0; first < rows.count(); first += Expansion::kRows) {
    const Rows block = rows.slice(first, std::min(Expansion::kRows, rows.count() - first));
    for (Index t = 0; !std::isfinite(block.sum_of_squares()) && t < block.count(); ++t)
      rows.checked_length(first + t, "X");
    const Expansion expansion(basis_, block, &ranges_);
    const auto part = [&](LinearModel& model, const Rows& cells) {
      return model.scores(cells, cells.mean_entries() * static_cast<double>(cells.count()), check);
    };
    Matrix scores = part(*curved_, expansion.whole());
    if (share() < 1) scores += (1 - share()) * (part(*linear_, expansion.own()) - scores);
    use(first, scores);
  }
}

Matrix BasisModel::scores(const Rows& rows, double, const InterruptCheck& check) {
  Matrix out(rows.count(), outputs());
  score_in_blocks(rows, check, [&](Index first, const Matrix& scores) {
    out.middleRows(first, scores.rows()) = scores;
  });
  return out;
}

std::vector<std::int64_t> BasisModel::choices(const Rows& rows, const InterruptCheck& check) {
  std::vector<std::int64_t> out(rows.count());
  score_in_blocks(rows, check, [&](Index first, const Matrix& scores) {
    for (Index t = 0; t < scores.rows(); ++t) scores.row(t).maxCoeff(&out[first + t]);
  });
  return out;
}

// That of the curved model, as if its basis were given. No cell is clipped, so a far one shows.
Uncertainty BasisModel::uncertainty(const Rows& rows, RowKind kind, const InterruptCheck& check) {
  check_width(rows, features());
  Uncertainty all{Vector(rows.count()), Vector::Zero(outputs())};
  for (Index first = 0; first < rows.count(); first += Expansion::kRows) {
    const Rows block = rows.slice(first, std::min(Expansion::kRows, rows.count() - first));
    for (Index t = 0; t < block.count(); ++t) rows.checked_length(first + t, "X");
    const Uncertainty part = curved_->uncertainty(Expansion(basis_, block).whole(), kind, check);
    all.leverages.segment(first, block.count()) = part.leverages;
    all.noises = part.noises;
    all.typical = part.typical;
  }
  return all;
}

Matrix BasisModel::prepared_coefficients() const {
  Matrix blend = share() * curved_->coefficients();
  if (share() < 1) blend.rightCols(features()) += (1 - share()) * linear_->coefficients();
  return blend;
}

Vector BasisModel::prepared_intercepts() const {
  Vector blend = share() * curved_->intercepts();
  if (share() < 1) blend += (1 - share()) * linear_->intercepts();
  return blend;
}

void BasisModel::grow(Index features, Index classes) {
  check_growth(this->features(), this->classes(), features, classes);
  curved_->grow(basis_.size() + features, classes);  // the larger, which may be refused
  if (options_.outputs(classes) != outputs()) blending_.grow(options_.outputs(classes));
  linear_->grow(features, classes);
  ranges_.grow(features);
}

void BasisModel::permute(std::span<const Index> places) {
  if (std::ranges::any_of(knots().columns(), [&](Index i) { return places[i] != i; }))
    throw std::invalid_argument("their bases differ, since each was made from its own rows");
  std::vector<std::int64_t> moved(basis_.size());
  std::iota(moved.begin(), moved.end(), 0);
  for (const Index place : places) moved.push_back(basis_.size() + place);
  curved_->renumber(moved);
  linear_->renumber(std::vector<std::int64_t>(places.begin(), places.end()));
  ranges_.permute(places);
  reservoir_.permute(places);
  blending_.drop_snapshot();
}

void BasisModel::absorb(LinearModel& model, std::span<const std::int64_t> classes) {
  auto& other = static_cast<BasisModel&>(model);
  if (!(basis_ == other.basis_))
    throw std::invalid_argument("their bases differ, since each was made from its own rows");
  curved_->merge(*other.curved_, classes);
  linear_->merge(*other.linear_, classes);
  ranges_.merge(other.ranges_);
  blending_.drop_snapshot();
  const KeptRows& more = other.reservoir_.kept();
  for (Index t = 0; !schedule_.fixed() && t < more.count(); ++t)
    reservoir_.add(more.rows(features()), t, more.targets_of(t), more.weights[t],
                   schedule_.rows() + t);
  schedule_.advance(other.schedule_.rows());
  reservoir_.thin(schedule_.rows(), features());
}

std::unique_ptr<LinearModel> BasisModel::copy() {
  auto twin = std::make_unique<BasisModel>(features(), classes(), options_);
  Archive::Fields fields;
  transfer(Archive::saving_to(fields));
  twin->transfer(Archive::loading_from(fields));
  return twin;
}

void BasisModel::transfer(const Archive& archive) {
  basis_.transfer(archive.section("basis"), features());
  if (archive.loading()) curved_ = make_part(basis_.size(), features(), classes());
  linear_->transfer(archive.section("linear"));
  curved_->transfer(archive.section("curved"));
  ranges_.transfer(archive.section("ranges"), knots());
  reservoir_.transfer(archive.section("reservoir"), features(), task());
  schedule_.transfer(archive.section("schedule"));
  blending_.transfer(archive.section("blending"), outputs(), task());
}

}  // namespace varinorm
