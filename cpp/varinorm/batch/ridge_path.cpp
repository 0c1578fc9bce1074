#include "varinorm/batch/ridge_path.h"

#include <cmath>
#include <map>

namespace varinorm {
namespace {

// Ridges are the first one times a power of two.
constexpr int kStep = 2, kLightest = -30;

// A level stretch may end in a fall, where a precise signal lies in the difference of similar
// columns. So steps grow across one, and only a rise of more than this ends the path.
constexpr double kLevel = 5e-4;

}  // namespace

double follow_ridge_path(Minimiser& minimiser, Index folds, double first_ridge, double rows,
                         double tolerance) {
  const Index spare = minimiser.passes_left() / 2;
  std::map<int, double> losses;
  int best = 0;
  Matrix best_points;
  // Returns the relative rise of the held-out loss from its least. A lighter ridge must be clearly
  // better.
  const auto visit = [&](int octave) {
    minimiser.descend(std::ldexp(first_ridge, octave), tolerance, spare);
    const double loss = losses[octave] = minimiser.sums().held_out_loss;
    const double rise = (loss - losses[best]) / minimiser.typical_held_out_loss();
    if (losses.size() == 1 || rise < -kLevel / 5 * (octave < best)) {
      best = octave;
      best_points = minimiser.points();
    }
    return rise;
  };

  visit(0);
  for (int octave = 0, step = kStep; octave > kLightest && minimiser.passes_left() > spare;) {
    const double rise = visit(octave = std::max(octave - step, kLightest));
    if (!(rise < kLevel)) break;
    step = rise > -10 * kLevel ? 2 * step : kStep;
  }
  // A ridge as large as the rows' whole curvature leaves nothing to shrink.
  for (int octave = kStep; best == octave - kStep && std::ldexp(1, octave) < 4 * rows;
       octave += kStep) {
    if (minimiser.passes_left() > spare) visit(octave);
  }

  // The vertex of the parabola through the best and its neighbours.
  double octave = best;
  if (losses.contains(best - kStep) && losses.contains(best + kStep)) {
    const double lighter = losses[best - kStep] - losses[best],
                 heavier = losses[best + kStep] - losses[best];
    if (lighter > 0 && heavier > 0)
      octave += kStep * (lighter - heavier) / (2 * (lighter + heavier));
  }
  const Index outputs = best_points.cols() / folds;
  Matrix mean = Matrix::Zero(best_points.rows(), outputs);
  for (Index f = 0; f < folds; ++f) mean += best_points.middleCols(f * outputs, outputs);
  minimiser.use_all_rows(mean / static_cast<double>(folds));
  return first_ridge * std::exp2(octave);
}

}  // namespace varinorm
