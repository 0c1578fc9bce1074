#include "varinorm/models/ridge_model.h"

#include <numeric>

#include "varinorm/base/pool.h"

namespace varinorm {
namespace {

// So that weighted sums of squares stay finite.
constexpr double kLargestValue = 1e90;

// Threads that share one narrow matrix wait on each other's caches, so a long step is summed in
// parts.
constexpr Index kPartRows = 8192, kMostRows = 4 * kPartRows, kWidestInParts = 1100;

}  // namespace

RidgeModel::RidgeModel(Index features, Index classes, ModelOptions options)
    : LinearModel(std::move(options)), sums_(features, options_.task(classes)) {
  sample_.grow(features, classes);
}

// A solve costs as much as a few times d rows, so progressive scores come from the last one.
Index RidgeModel::next_progressive_solve() const {
  if (!solved_) return 0;
  return solved_at_ + std::max({Index{1}, solved_at_ / 8, std::min(solved_at_, features())});
}

void RidgeModel::learn(const LabelledRows& input, const InterruptCheck& check) {
  input.check(features(), task(), check, kLargestValue);
  predictor_.reset();
  std::vector<Index> step;
  for (Index i = 0; i < input.count();) {
    if (input.scores && rows() >= next_progressive_solve()) prepare(check);
    const Index most =
        input.scores ? std::min(kMostRows, next_progressive_solve() - rows()) : kMostRows;
    for (step.clear(); i < input.count() && std::ssize(step) < most; ++i) {
      const Index t = input.row_at(i);
      if (input.scores) score_row(input.rows, t, input.scores + t * outputs());
      if (input.weight(t) > 0) step.push_back(t);
    }
    add_in_parts(input, step, check);
  }
}

void RidgeModel::add_in_parts(const LabelledRows& input, std::span<const Index> rows,
                              const InterruptCheck& check) {
  const Index count = std::ssize(rows), parts = round_up(ceil_div(count, 2 * kPartRows), 2);
  if (features() > kWidestInParts || count < kPartRows) return add(input, rows, check);
  std::vector<std::optional<RidgeModel>> others(parts);
  parallel_for(parts, [&](Index i) {
    RidgeModel& part = i == 0 ? *this : others[i].emplace(features(), classes(), options_);
    const Index first = count * i / parts;
    part.add(input, rows.subspan(first, count * (i + 1) / parts - first), {});
    part.sums_.flush();
  });
  std::vector<std::int64_t> same(classes());
  std::iota(same.begin(), same.end(), 0);
  for (Index i = 1; i < parts; ++i) absorb(*others[i], same);
  if (check) check();
}

void RidgeModel::add(const LabelledRows& input, std::span<const Index> rows,
                     const InterruptCheck& check) {
  std::vector<double> hashes(classes() > 0 ? rows.size() : 0);
  while (!rows.empty()) {
    const Index count = sums_.add(input, rows, classes() > 0 ? hashes.data() : nullptr);
    for (Index i = 0; classes() > 0 && i < count; ++i) {
      const Index t = rows[i];
      sample_.offer(static_cast<Index>(input.targets[t]), hashes[i], input.rows, t,
                    input.weight(t));
    }
    rows = rows.subspan(count);
    if (check) check();
  }
}

void RidgeModel::prepare(const InterruptCheck& check) {
  if (up_to_date()) return;
  sums_.flush();
  adopt(solve_ridge(sums_, sample_, options_.fit_intercept, check));
}

void RidgeModel::adopt(RidgeSolution solution) {
  solution_ = std::move(solution);
  posterior_.reset();
  solved_at_ = rows();
  solved_ = true;
}

Uncertainty RidgeModel::uncertainty(const Rows& rows, RowKind kind, const InterruptCheck& check) {
  constexpr Index kRows = 1024;
  check_width(rows, features());
  if (this->rows() == 0) return {Vector::Ones(rows.count()), Vector::Constant(outputs(), INFINITY)};
  if (!up_to_date() || !posterior_) {
    sums_.flush();
    RidgePosterior posterior;
    RidgeSolution solution = solve_ridge(sums_, sample_, options_.fit_intercept, check, &posterior);
    if (!up_to_date()) adopt(std::move(solution));
    posterior_ = std::move(posterior);
  }
  Uncertainty all = posterior_->uncertainty(rows.slice(0, 0), kind);
  all.leverages.resize(rows.count());
  for (Index first = 0; first < rows.count(); first += kRows) {
    const Rows part = rows.slice(first, std::min(kRows, rows.count() - first));
    all.leverages.segment(first, part.count()) = posterior_->uncertainty(part, kind).leverages;
    if (check) check();
  }
  return all;
}

Matrix RidgeModel::column_moments() {
  sums_.flush();
  Matrix moments(2, features());
  moments.row(0) = sums_.mean().head(features());
  moments.row(1) = sums_.gram().diagonal().head(features()) / std::max(sums_.weight(), 1e-300);
  return moments;
}

void RidgeModel::score_row(const Rows& rows, Index t, double* out) const {
  Eigen::Map<Vector> scores(out, outputs());
  scores = solution_.intercepts;
  if (outputs() == 1) {
    scores[0] += rows.dot(t, Eigen::Map<const Vector>(solution_.by_feature.data(), features()));
    return;
  }
  rows.for_each(t, [&](Index i, double value) { scores += value * solution_.by_feature.row(i); });
}

void RidgeModel::grow(Index features, Index classes) {
  check_growth(this->features(), this->classes(), features, classes);
  if (features == this->features() && classes == this->classes()) return;
  sums_.grow(features, classes);
  sample_.grow(features, classes);
  predictor_.reset();
  solved_ = false;
}

void RidgeModel::absorb(LinearModel& model, std::span<const std::int64_t> classes) {
  auto& other = static_cast<RidgeModel&>(model);
  sums_.flush();
  other.sums_.flush();
  sums_.merge(other.sums_, classes);
  sample_.merge(other.sample_, classes);
}

void RidgeModel::transfer(const Archive& archive) {
  if (archive.loading()) {
    predictor_.reset();
    posterior_.reset();
  }
  sums_.transfer(archive.section("sums"));
  sample_.transfer(archive.section("sample"));
  archive.field("solved", solved_);
  if (!solved_) return;
  solution_.by_feature.resize(features(), outputs());
  solution_.intercepts.resize(outputs());
  archive.field("solved_at", solved_at_, rows());
  archive.block("by_feature", solution_.by_feature);
  archive.field("intercepts", solution_.intercepts);
}

}  // namespace varinorm
