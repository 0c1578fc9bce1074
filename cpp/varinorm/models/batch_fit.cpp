#include "varinorm/models/batch_fit.h"

#include <stdexcept>

#include "varinorm/batch/least_squares.h"
#include "varinorm/batch/ridge_path.h"
#include "varinorm/features/block_choice.h"
#include "varinorm/models/coefficient_domain.h"

namespace varinorm {
namespace {

// Least squares takes this many columns into its block however rare they are, and any fit keeps a
// Gram matrix of this size whatever norm was asked for.
constexpr Index kCheapBlock = 1024;

// Least squares needs its matrix only once, so it can afford a wider one than a stream keeps.
constexpr Index kWidestSquares = 2 * kWidestDense;

// Rows are kept in place of their Gram matrix, up to this many cells.
constexpr Index kMostKeptCells = Index{1} << 27;

// As many folds are run as hold out this many rows beyond those of the commonest class.
// More are run while a pass stays under this many products, with a row's loss and a coordinate's
// step counting as some.
constexpr double kHeldOutRows = 1000, kCheapFolds = 3e7, kRowWork = 20, kCoordinateWork = 300;

// With fewer passes there is no path, and the ridge is a quarter of its first.
constexpr Index kLeastPathPasses = 16;

// The first ridge over |z|^2. For regression it is also times the mean curvature.
constexpr double kFirstClassRidge = 0.6, kFirstRegressionRidge = 1.2;

// Steps stop once they would gain this share of the loss. The last digits are noise, so a fit whose
// passes are long forgoes them.
constexpr double kTightest = 1e-5, kShortPass = 5e6, kMostLooser = 20;
constexpr double kPathTolerance = 3e-4, kPathLooser = 10;

// With this many rows a column, a constraint has little bearing on the ridge.
constexpr Index kAmpleRows = 10;

class Fitter {
 public:
  Fitter(Shards& shards, BatchFit& fit, Index classes, const ModelOptions& options,
         const FitOptions& fit_options)
      : shards_(shards),
        fit_(fit),
        survey_(*fit.survey),
        options_(options),
        fit_options_(fit_options),
        family_(options.family(classes)),
        outputs_(options.outputs(classes) / options.targets),
        rows_(static_cast<double>(survey_.rows)) {}

  Solution solve(const InterruptCheck& check) {
    lay_out();
    const Index block = design_->block();
    const bool whole =
        block == design_->size() && (room_ == BlockSum::kAsGram || room_ > survey_.rows);
    const bool projects_well = layout_ == Layout::kDense && survey_.rows >= kAmpleRows * block;
    Solution solution = family_.squared() && whole && (!options_.domain || projects_well)
                            ? solve_least_squares(shards_, {design_, room_}, survey_.rows, check)
                            : minimise_each();
    // A sketch cannot hold a direction that has next to no ridge.
    if (layout_ == Layout::kSketch || std::ssize(kept_) > kWidestDense + 1)
      solution.ridges[0] = solution.ridges.maxCoeff();
    solution.curvature.diagonal += solution.ridges;
    if (kept_.size() < solution.curvature.members.size())
      solution.curvature = solution.curvature.regrouped(kept_);
    solution.coordinates = std::move(coordinates_);
    solution.summary.rows = survey_.rows;
    solution.summary.mean_target = survey_.mean_targets[0];
    const auto parameters =
        static_cast<double>(design_->size() * (family_.classifies() ? outputs_ : 1));
    solution.summary.mean_leverage = parameters / (rows_ + 2 * parameters);
    return solution;
  }

 private:
  // Chooses the coordinates, the block, and how its curvature is summed.
  void lay_out() {
    const Index features = fit_.sample.features;
    std::vector<Sighted> sighted;
    for (Index i = 0; i < features; ++i) {
      // A constraint may give a coefficient even to an empty column.
      if (survey_.scaling.inverses[i] != 0 || options_.domain)
        sighted.push_back({i + 1, survey_.sightings[i]});
    }
    const Index often = count_often(sighted, rows_), count = std::ssize(sighted);
    fit_.standardizer.assign(survey_.columns, survey_.row_squares, survey_.scaling.weight_unit,
                             often);
    layout_ = layout_for(options_, features, often);
    require_room(options_, layout_, features, outputs_ * options_.targets);

    const auto frequent = choose_block(sighted, rows_, block_allowance(often));
    const bool all = layout_ == Layout::kDense || (family_.squared() && count <= kCheapBlock);
    coordinates_ = all ? choose_block(sighted, rows_, count) : frequent;
    // A projection needs the model's own order of coordinates.
    if (options_.domain && std::ssize(coordinates_) <= count) coordinates_ = {0};
    const Index block = std::ssize(coordinates_);
    for (Index j = 0; j < block; ++j) {
      if (layout_ != Layout::kSplit || std::ranges::binary_search(frequent, coordinates_[j]))
        kept_.push_back(j);
    }
    for (const Sighted& column : sighted) {
      if (!std::binary_search(coordinates_.begin(), coordinates_.begin() + block,
                              column.coordinate))
        coordinates_.push_back(column.coordinate);
    }
    design_ = std::make_shared<Design>(survey_.scaling, fit_.standardizer.constant(), coordinates_,
                                       block);

    const bool frugal = options_.norm == "diagonal" || options_.sketch > 0;
    const Index widest = frugal ? kCheapBlock : family_.squared() ? kWidestSquares : kWidestDense;
    if (survey_.rows < block && survey_.rows <= widest && survey_.rows * block <= kMostKeptCells) {
      room_ = round_up(survey_.rows + 1, 2);
    } else if (block > widest + 1 && layout_ != Layout::kDense) {
      room_ = 2 * kAutomaticSketch;
    }
  }

  double pass_work() const { return survey_.sightings.sum() * static_cast<double>(outputs_); }

  Index count_folds() const {
    const double telling = rows_ - (family_.classifies() ? survey_.class_weights.maxCoeff() : 0);
    constexpr auto kFolds = static_cast<double>(SlopesRequest::kFolds);
    if (outputs_ == 1 && design_->size() == design_->block())
      return SlopesRequest::kFolds;  // one vector
    const double needed = std::ceil(kFolds * kHeldOutRows / std::max(telling, 1.0));
    const double cheap =
        kCheapFolds /
        (pass_work() + (kRowWork * rows_ + kCoordinateWork * static_cast<double>(design_->size())) *
                           static_cast<double>(outputs_));
    return static_cast<Index>(std::min(std::max(needed, cheap), kFolds));
  }

  Matrix first_points(bool from_start, Index target) const {
    const Scaling& scaling = survey_.scaling;
    const Index features = scaling.features();
    Matrix points = Matrix::Zero(design_->size(), outputs_);
    Vector at_centre = Vector::Zero(outputs_);
    if (from_start) {
      const auto start = fit_options_.start.middleRows(target * outputs_, outputs_);
      const Standardizer& standardizer = fit_.standardizer;
      for (Index j = 1; j < points.rows(); ++j)
        points.row(j) =
            start.col(coordinates_[j]) / standardizer.coefficient_unit(coordinates_[j] - 1, target);
      at_centre = start.col(0) + start.rightCols(features) * scaling.centres.head(features);
      at_centre = (at_centre.array() - standardizer.user_score(0, target)) *
                  standardizer.score_inverse(target);
    } else if (family_.kind() == Family::kLogistic) {
      const Eigen::ArrayXd logs = (survey_.class_weights.array() + 0.5).log();
      at_centre =
          outputs_ > 1 ? Vector(logs - logs.mean()) : Vector::Constant(1, logs[1] - logs[0]);
    }
    if (design_->constant() != 0) points.row(0) = at_centre / design_->constant();
    return points;
  }

  // Each target has its own ridge and spread. A stream goes on with the matrix of the first.
  Solution minimise_each() {
    Solution solution = minimise(0);
    const auto append = [](Vector& all, const Vector& one) {
      all = (Vector(all.size() + 1) << all, one).finished();
    };
    solution.points.conservativeResize(Eigen::NoChange, outputs_ * options_.targets);
    for (Index k = 1; k < options_.targets; ++k) {
      const Solution one = minimise(k);
      solution.points.col(k) = one.points;
      append(solution.summary.residual_squares, one.summary.residual_squares);
      append(solution.summary.spreads, one.summary.spreads);
    }
    return solution;
  }

  Solution minimise(Index target) {
    const bool has_path = fit_options_.passes >= kLeastPathPasses;
    SlopesRequest request;
    request.design = design_;
    request.loss = SmoothLoss(family_);
    request.target = target;
    request.folds = has_path ? count_folds() : 0;
    request.points = first_points(!has_path && fit_options_.start.size() > 0, target)
                         .replicate(1, request.models());
    request.seed = fit_options_.seed;
    request.counted_above = fit_.sample.counted_above();
    request.room = room_;

    std::vector<std::unique_ptr<CoefficientDomain>> domains;  // each column has its own warm start
    Projector project;
    if (options_.domain) {
      for (Index k = 0; k < request.points.cols(); ++k)
        domains.push_back(std::make_unique<CoefficientDomain>(*options_.domain, fit_.standardizer));
      project = [&](Index k, const VectorView& v, const Metric& metric) {
        return domains[k]->project(v, metric);
      };
    }
    const Index folds = request.folds;
    Minimiser minimiser(shards_, std::move(request), survey_.rows, survey_.row_squares, project,
                        fit_options_.passes);
    double ridge =
        survey_.row_squares * (family_.classifies() ? kFirstClassRidge : kFirstRegressionRidge);
    if (family_.kind() == Family::kQuantile) ridge *= minimiser.sums().curvature / rows_;
    const double tolerance = kTightest * std::clamp(pass_work() / kShortPass, 1.0, kMostLooser);
    ridge = has_path ? follow_ridge_path(minimiser, folds, ridge, rows_,
                                         std::max(kPathTolerance, kPathLooser * tolerance))
                     : ridge / 4;
    // Two rows can validate nothing, and least squares would join them.
    if (survey_.rows <= 2 && !family_.classifies()) ridge *= 1e-6;
    do minimiser.descend(ridge, tolerance);
    while (minimiser.narrow_kink());

    // In a stream, every row of a regression has a curvature of 1, unless it has a log link.
    const double scale =
        family_.classifies() || family_.logarithmic() ? 1 : rows_ / minimiser.sums().curvature;
    Solution solution;
    solution.normals = scale * minimiser.finish();
    solution.points = minimiser.points();
    solution.ridges = ridges_for(*design_, scale * ridge);
    solution.curvature = minimiser.take_curvature();
    solution.curvature.scale(scale);
    solution.summary.spreads.setConstant(1, minimiser.spread());
    solution.summary.residual_squares.setConstant(
        1, family_.logarithmic() ? minimiser.sums().pearson
           : family_.squared() || family_.classifies()
               ? 2 * minimiser.sums().loss
               : rows_ * std::pow(1.25 * minimiser.spread(), 2));
    if (family_.logarithmic() && family_.parameters()[0] > 1) {
      const double fitted = minimiser.measure_again().spread / rows_;
      balance(solution.points, survey_.mean_targets[target] / fitted);
    }
    return solution;
  }

  // Only at Poisson's optimum do the predictions add up to the targets. Elsewhere the intercept
  // moves until they nearly do.
  void balance(Matrix& points, double ratio) const {
    constexpr double kSlack = 0.01;
    if (design_->constant() == 0 || !(ratio > 0)) return;
    const double gap = std::log(ratio);
    points(0, 0) += (gap - std::clamp(gap, -kSlack, kSlack)) / design_->constant();
  }

  Shards& shards_;
  BatchFit& fit_;
  const Survey& survey_;
  const ModelOptions& options_;
  const FitOptions& fit_options_;
  Family family_;
  Index outputs_;  // for each target
  double rows_;

  Layout layout_ = Layout::kDense;  // of the model that goes on
  std::vector<Index> coordinates_;  // the model's, for each of the fit's
  std::vector<Index> kept_;         // those of the fit's block that are in the model's
  std::shared_ptr<Design> design_;
  Index room_ = BlockSum::kAsGram;
};

}  // namespace

BatchFit::BatchFit(Shards& shards, Index features, Index classes, const ModelOptions& options,
                   const FitOptions& fit_options, const InterruptCheck& check)
    : sample(sum_over(shards, SampleRequest{features, options.task(classes), fit_options.seed})),
      standardizer(features, options.task(classes), options.fit_intercept) {
  if (sample.rows == 0) throw std::invalid_argument("there are no rows to learn");
  survey.emplace(shards, sample, options.fit_intercept);
  if (survey->rows == 0) throw std::invalid_argument("every row has an outlier");
  solution = Fitter(shards, *this, classes, options, fit_options).solve(check);
}

}  // namespace varinorm
