#include "varinorm/batch/minimiser.h"

#include <cmath>
#include <utility>

#include "varinorm/kernels/gram.h"

namespace varinorm {
namespace {

constexpr std::size_t kMemory = 6;
constexpr double kArmijo = 1e-4;
constexpr int kMostBacktracks = 12;

// The widths of a robust loss are set anew once the spread has changed by this factor.
constexpr double kSpreadSlack = 1.25, kLeastSpreadShare = 1e-9;

// Classes share one matrix, which a fresh measure improves less.
constexpr double kClassPatience = 4;

// Single precision needs a pass that is long enough to gain, and scores that do not cancel.
constexpr double kSingleFrom = 2e7, kMostCancellation = 1e4;

double inner(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).sum(); }

}  // namespace

Vector ridges_for(const Design& design, double ridge) {
  Vector ridges = Vector::Constant(design.size(), ridge);
  if (design.constant() != 0) ridges[0] = 1e-6 * design.constant() * design.constant();
  return ridges;
}

Minimiser::Minimiser(Shards& shards, SlopesRequest request, Index rows, double row_squares,
                     Projector project, Index most_passes)
    : shards_(shards),
      request_(std::move(request)),
      rows_(static_cast<double>(rows)),
      row_squares_(row_squares),
      least_spread_(kLeastSpreadShare * request_.loss.spread),
      project_(std::move(project)),
      passes_left_(most_passes) {
  // How much curvature there is to sample takes a pass to learn, unless every row is wanted anyway.
  if (curvature_rows() < rows_) at_ = measure(false);
  adopt(measure(true));
}

void Minimiser::use_all_rows(Matrix points) {
  // The first model's moves serve the new one.
  for (Move& move : moves_)
    move = {move.step.leftCols(points.cols()), move.change.leftCols(points.cols())};
  request_.points = std::move(points);
  request_.folds = 0;
  drop_flat_moves();
  adopt(measure(curvature_due()));
}

// Enough for a preconditioner, or as many as cost no more than the pass itself.
double Minimiser::curvature_rows() const {
  const Index block = request_.design->block();
  const double affordable = rows_ * request_.costs().row / BlockSum::row_cost(block, request_.room);
  return std::max(4096 + 8 * static_cast<double>(block), affordable / 2);
}

bool Minimiser::curvature_due() const {
  const Index block = request_.design->block();
  const auto size = static_cast<double>(request_.room > 0 ? request_.room : block);
  const double cost = std::min(rows_, curvature_rows()) * BlockSum::row_cost(block, request_.room) +
                      size * size * static_cast<double>(block);
  const double pass = rows_ * request_.costs().row / (request_.single ? 2 : 1);
  const double patience = request_.points.cols() > request_.models() ? kClassPatience : 1;
  return static_cast<double>(passes_since_curvature_ + 1) * pass >= patience * cost;
}

Slopes Minimiser::measure(bool with_curvature) {
  const Matrix& points = request_.points;
  const double work = rows_ * static_cast<double>(request_.design->block() * points.cols());
  const double longest = std::sqrt(points.colwise().squaredNorm().maxCoeff() * row_squares_);
  request_.single =
      points.cols() > SlopesRequest::kFolds && work > kSingleFrom && longest < kMostCancellation;
  request_.with_curvature = with_curvature;
  request_.sure_curvature = curvature_rows() < rows_
                                ? at_.curvature *
                                      (row_squares_ + std::pow(request_.design->constant(), 2)) /
                                      curvature_rows()
                                : 0;
  --passes_left_;
  ++passes_since_curvature_;
  return sum_over(shards_, request_);
}

void Minimiser::adopt(Slopes sums) {
  at_ = std::move(sums);
  if (at_.diagonal.size() == 0) return;
  conditioner_.reset();
  const Index block = request_.design->block();
  at_.block.flush();
  mirror_upper(at_.block.gram);
  at_.diagonal.head(block).setConstant(at_.block.dropped);
  curvature_ = {std::move(at_.diagonal), first_indices(block), std::move(at_.block.gram),
                std::move(at_.block.rows)};
  measured_curvature_ = at_.curvature;
  passes_since_curvature_ = 0;
}

double Minimiser::curvature_scale() const {
  return (at_.curvature + 1e-100) / (measured_curvature_ + 1e-100);
}

void Minimiser::factorise() {
  if (!conditioner_) conditioner_.emplace(curvature_);
  conditioner_->factorise(curvature_scale(), ridges_);
}

double Minimiser::objective(const Slopes& sums) const {
  return sums.loss + points().rowwise().squaredNorm().dot(ridges_) / 2;
}

bool Minimiser::follow_spread() {
  double& spread = request_.loss.spread;
  const double wanted = std::max(at_.spread / rows_, least_spread_);
  if (!request_.loss.robust() || std::max(wanted / spread, spread / wanted) < kSpreadSlack)
    return false;
  spread = wanted;
  measure_new_loss();
  return true;
}

bool Minimiser::narrow_kink() {
  constexpr double kMostCost = 0.005, kNarrowest = 1e-3;
  SmoothLoss& loss = request_.loss;
  // What rounding adds to the loss, or what the last narrowing gained.
  const double cost =
      std::max(at_.loss, std::exchange(wider_loss_, at_.plain_loss)) - at_.plain_loss;
  if (loss.kind != Family::kQuantile || loss.narrowing < kNarrowest || passes_left_ <= 0 ||
      cost < kMostCost * std::min(at_.plain_loss, loss.most_typical() * rows_))
    return false;
  loss.narrowing /= 4;
  measure_new_loss();
  return true;
}

void Minimiser::measure_new_loss() {
  moves_.clear();
  conditioner_.reset();
  adopt(measure(curvature_due()));
}

double Minimiser::typical_held_out_loss() const {
  const double rows = rows_ * static_cast<double>(request_.folds) / SlopesRequest::kFolds;
  return request_.loss.robust()
             ? std::min(at_.held_out_loss,
                        spread() * rows * static_cast<double>(request_.loss.parameters.size()))
             : at_.held_out_loss;
}

void Minimiser::descend(double ridge, double tolerance, Index spare) {
  const bool starting = ridges_.size() == 0;
  ridges_ = ridges_for(*request_.design, ridge);
  factorise();
  if (project_ && starting) {
    request_.points += projected(Matrix::Zero(points().rows(), points().cols()));
    adopt(measure(false));
  }
  for (;;) {
    while (passes_left_ > spare && follow_spread()) continue;
    if (!conditioner_) factorise();
    const Matrix gradient = at_.gradient + ridges_.asDiagonal() * points();
    Matrix direction = project_ ? projected(gradient) : quasi_newton(gradient);
    const double slope = inner(gradient, direction);
    const double typical =
        request_.loss.most_typical() * rows_ * static_cast<double>(request_.models());
    if (!(-slope > 2 * tolerance * std::min(objective(at_), typical))) {
      unchecked_step_ = std::move(direction);
      return;
    }
    if (search_line(direction, slope, spare)) continue;
    unchecked_step_.resize(0, 0);
    return;
  }
}

Matrix Minimiser::finish() {
  if (unchecked_step_.size() == 0) return {};
  request_.points += unchecked_step_;
  return std::move(normals_);
}

bool Minimiser::search_line(const Matrix& direction, double slope, Index spare) {
  const Matrix start = points();
  const double before = objective(at_);
  double length = 1;
  for (int trial = 0; trial < kMostBacktracks && passes_left_ > spare; ++trial) {
    request_.points = start + length * direction;
    Slopes sums = measure(trial == 0 && curvature_due());
    const double gain = objective(sums) - before;
    if (gain <= kArmijo * length * slope) {
      moves_.push_back({length * direction, sums.gradient - at_.gradient});
      if (moves_.size() > kMemory) moves_.pop_front();
      drop_flat_moves();
      adopt(std::move(sums));
      return true;
    }
    // The minimum of the parabola through what is known.
    const double share = -slope * length / (2 * (gain - slope * length));
    length *= share > 0.05 ? std::min(share, 0.5) : 0.05;
  }
  request_.points = start;
  return false;
}

// Along them the loss has no curvature to learn from, or only rounding.
void Minimiser::drop_flat_moves() {
  std::erase_if(moves_, [](const Move& move) { return !(inner(move.step, move.change) > 1e-100); });
}

// The two-loop recursion. The moves are kept without the ridge, so they outlast a change in it.
Matrix Minimiser::quasi_newton(Matrix gradient) const {
  const auto change = [&](const Move& move) {
    return move.change + ridges_.asDiagonal() * move.step;
  };
  double shares[kMemory], curvatures[kMemory];
  for (auto i = std::ssize(moves_) - 1; i >= 0; --i) {
    const Move& move = moves_[i];
    curvatures[i] = change(move).cwiseProduct(move.step).sum();
    shares[i] = inner(move.step, gradient) / curvatures[i];
    gradient -= shares[i] * change(move);
  }
  conditioner_->solve_columns(gradient);
  if (!moves_.empty()) {
    Matrix solved = change(moves_.back());
    conditioner_->solve_columns(solved);
    gradient *= curvatures[moves_.size() - 1] / change(moves_.back()).cwiseProduct(solved).sum();
  }
  for (Index i = 0; const Move& move : moves_) {
    gradient += (shares[i] - change(move).cwiseProduct(gradient).sum() / curvatures[i]) * move.step;
    ++i;
  }
  return -gradient;
}

// The length is Barzilai and Borwein's.
Matrix Minimiser::projected(const Matrix& gradient) {
  double length = 1;
  if (!moves_.empty()) {
    const Matrix change = moves_.back().change + ridges_.asDiagonal() * moves_.back().step;
    Matrix solved = change;
    conditioner_->solve_columns(solved);
    length = std::clamp(inner(change, moves_.back().step) / inner(change, solved), 1e-3, 1e3);
  }
  Matrix direction = -length * gradient;
  conditioner_->solve_columns(direction);
  normals_.resize(direction.rows(), direction.cols());
  for (Index k = 0; k < direction.cols(); ++k) {
    const Projection nearest = project_(k, points().col(k) + direction.col(k), *conditioner_);
    direction.col(k) = nearest.point - points().col(k);
    normals_.col(k) = nearest.normal / length;
  }
  return direction;
}

Curvature Minimiser::take_curvature() {
  conditioner_.reset();
  curvature_.scale(curvature_scale());
  return std::move(curvature_);
}

}  // namespace varinorm
