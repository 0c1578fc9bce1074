#include "varinorm/models/blending.h"

namespace varinorm {
namespace {

// A share that is to hold at any distance needs more rows, since stale errors are alike.
constexpr double kMemory = 1024, kFarMemory = 4096;

double memory_for(Index rows, double most) {
  return std::clamp(static_cast<double>(rows) / 4, 16.0, most);
}

}  // namespace

void Blending::observe(Verdict verdict, bool shuffled, Schedule& schedule, Index capacity) {
  const Index outputs = verdict.scores.size() / 2;
  waiting_.push_back(std::move(verdict));
  for (; std::ssize(waiting_) >= (shuffled ? 1 : std::max<Index>(horizon_, 1));
       waiting_.pop_front()) {
    const auto& [scores, targets, weight] = waiting_.front();
    const double memory = memory_for(schedule.rows(), kMemory);
    schedule.observe(
        next_.observe(scores.head(outputs), scores.tail(outputs), targets, weight, memory),
        capacity);
  }
  if (shuffled) far_.adopt(next_);
}

void Blending::observe_stale(const Rows& own, const Rows& whole, Index t, Targets targets,
                             double weight, Index rows, double* out) {
  const Index outputs = stale_[0].cols();
  if (outputs == 0) return;
  stale_scores_.resize(2 * outputs);
  for (Index m = 0; m < 2; ++m) {
    const Matrix& stale = stale_[m];
    double* __restrict scores = &stale_scores_[m * outputs];
    std::copy_n(stale.data(), outputs, scores);
    (m == 0 ? own : whole).for_each(t, [&](Index i, double cell) {
      for (Index k = 0; i + 1 < stale.rows() && k < outputs; ++k)
        scores[k] += cell * stale(i + 1, k);
    });
  }
  for (Index k = 0; out && k < outputs; ++k)
    out[k] = std::lerp(stale_scores_[k], stale_scores_[outputs + k], far_.share());
  far_.observe(stale_scores_.head(outputs), stale_scores_.tail(outputs), targets, weight,
               memory_for(rows, kFarMemory));
}

void Blending::snapshot(LinearModel& linear, LinearModel& curved) {
  if (horizon_ != Judge::kAnyHorizon) return;
  for (Index m = 0; LinearModel* model : {&linear, &curved}) {
    Matrix& stale = stale_[m++];
    stale.resize(model->features() + 1, model->outputs());
    stale << model->intercepts().transpose(), model->coefficients().transpose();
  }
}

void Blending::fade() {
  next_.fade();
  far_.fade();
}

void Blending::grow(Index outputs) {
  drop_snapshot();
  for (Verdict& verdict : waiting_) {
    const Eigen::Map<const Matrix> pair(verdict.scores.data(), 2, verdict.scores.size() / 2);
    verdict.scores = with_outputs(pair, 1, outputs).reshaped<Eigen::RowMajor>();
  }
}

void Blending::transfer(const Archive& archive, Index outputs, const Task& task) {
  next_.transfer(archive.section("next"));
  far_.transfer(archive.section("far"));
  Index count = std::ssize(waiting_);
  archive.field("waiting", count, horizon_);
  MatrixSpan saved = archive.slot("verdicts", count, task.targets + 1 + 2 * outputs);
  waiting_.resize(count);
  for (Index t = 0; auto& [scores, targets, weight] : waiting_) {
    auto row = saved.row(t++);
    if (!archive.loading()) row << as_vector(targets).transpose(), weight, scores.transpose();
    targets.assign(row.begin(), row.begin() + task.targets);
    weight = row[task.targets];
    scores = row.tail(2 * outputs);
    for (const double target : targets) task.check(target, t);
  }
  transfer_resized(archive, "linear", stale_[0]);
  transfer_resized(archive, "curved", stale_[1]);
  const auto fits = [&](const Matrix& stale) {
    return stale.rows() > 0 && stale.cols() == outputs;
  };
  archive.require(stale_[0].cols() == 0 || std::ranges::all_of(stale_, fits), "linear");
}

}  // namespace varinorm
