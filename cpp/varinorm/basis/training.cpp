#include "varinorm/basis/training.h"

#include "varinorm/base/hashing.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/tile.h"

namespace varinorm {
namespace {

constexpr Index kLayers = Network::kLayers;
constexpr Index kSlabs = 2;  // in a step, each for a thread
constexpr Index kReviews = 12, kPatience = 4, kRampSteps = 20;
constexpr float kRate = 0.01f, kDecay = 0.1f, kMomentum = 0.9f, kSquaresMemory = 0.99f;
constexpr float kAveraging = 8;     // the average covers about the last eighth of the steps
constexpr double kMostWeight = 64;  // in medians

// The kept rows without their units.
struct Table {
  Table(const Knots& knots, const TrainingRows& rows, const Family& family)
      : positions(rows.count(), knots.inputs()), loss(family) {
    const Index count = rows.count();
    Vector row(knots.inputs());
    for (Index t = 0; t < count; ++t) {
      knots.positions(rows.kept.rows(rows.features), t, row.data());
      positions.row(t) = row.cast<float>();
    }
    std::vector<double> cells(rows.kept.weights.begin(), rows.kept.weights.begin() + count);
    const Eigen::Map<const Eigen::ArrayXd> given(rows.kept.weights.data(), count);
    std::ranges::nth_element(cells, cells.begin() + count / 2);
    weights = (given / cells[count / 2]).min(kMostWeight).cast<float>();

    targets.resize(count, std::ssize(rows.kept.targets_of(0)));
    for (Index k = 0; k < targets.cols(); ++k) {
      Eigen::ArrayXd numbers =
          Eigen::ArrayXd::NullaryExpr(count, [&](Index t) { return rows.kept.targets_of(t)[k]; });
      if (!family.classifies()) standardise(numbers, family.logarithmic());
      targets.col(k) = numbers.cast<float>();
    }
  }

  void standardise(Eigen::ArrayXd& numbers, bool logarithmic) {
    std::vector<double> cells(numbers.begin(), numbers.end());
    sort_and_tame(cells);
    numbers = numbers.max(cells.front()).min(cells.back()) / 2 - !logarithmic * cells.front() / 2;
    numbers /= std::max(numbers.maxCoeff(), 1e-300);
    if (logarithmic) {
      numbers /= std::max((numbers * weights.cast<double>()).sum() / weights.sum(), 1e-30);
      return;
    }
    numbers -= numbers.mean();
    numbers /= std::max(std::sqrt(numbers.square().mean()), 1e-300);
    loss.spread = std::max(numbers.abs().mean(), 1e-3) / 2;
  }

  Singles positions;
  Eigen::ArrayXXf targets;
  Eigen::ArrayXf weights;
  SmoothLoss loss;
};

// What a thread needs for one slab of rows.
class Worker {
 public:
  Worker(const Table& table, const Network& network)
      : table_(table), gradient_(network), units_(network.make_units(kSlab)), slopes_(units_) {}

  Network& gradient() { return gradient_; }

  // Returns the rows' loss, and leaves its slopes in the scores.
  double score(const Network& network, const Singles& curves, std::span<const Index> rows) {
    Slab<float> targets = Slab<float>::Zero(), weights = targets;
    for (Index r = 0; r < std::ssize(rows); ++r) {
      Network::set_inputs(curves, &table_.positions(rows[r], 0), r, units_);
      weights[r] = table_.weights[rows[r]];
    }
    network.forward(units_, kSlab);
    by_output_ = units_.back().leftCols(network.outputs);
    double loss = 0;
    const Index width = network.outputs / table_.targets.cols();
    for (Index k = 0; k < table_.targets.cols(); ++k) {
      for (Index r = 0; r < std::ssize(rows); ++r) targets[r] = table_.targets(rows[r], k);
      table_.loss.evaluate<float>(by_output_.middleCols(k * width, width), targets, loss_);
      loss += (weights * loss_.plain).sum();
    }
    // One wild mean must not swamp Adam's running squares.
    if (table_.loss.kind == Family::kTweedie) by_output_ = by_output_.min(1e4f).max(-1e4f);
    slopes_.back().leftCols(network.outputs) = by_output_.colwise() * weights;
    return loss;
  }

  void differentiate(const std::array<Singles, kLayers>& transposed, std::span<const Index> rows) {
    for (Index layer = kLayers - 1; layer >= 0; --layer) {
      const Singles &in = units_[layer], &above = slopes_[layer + 1];
      Singles &sums = gradient_.weights[layer], &below = slopes_[layer];
      sums.setZero();
      simd::add_thin_product(sums.data(), sums.rows(), sums.cols(), in.data(), 1, in.cols(),
                             above.data(), kSlab);
      below.setZero();
      simd::add_thin_product(below.data(), kSlab, below.cols(), above.data(), above.cols(), 1,
                             transposed[layer].data(),
                             layer + 1 == kLayers ? gradient_.outputs : above.cols());
      if (layer == 0) break;
      below.array() = (in.array() > 0).select(below.array(), Network::kLeak * below.array());
      below.col(0).setZero();
    }
    Singles& bends = gradient_.bends;
    bends.setZero();
    for (Index r = 0; r < kSlab; ++r) {
      for (Index j = 0; j < bends.rows(); ++j) {
        const float position = table_.positions(rows[r], j), slope = slopes_[0](r, j + 1);
        const int k = std::min<int>(static_cast<int>(position), Knots::kMost - 2);
        const float upper = slope * (position - static_cast<float>(k));
        bends(j, k) += slope - upper;
        bends(j, k + 1) += upper;
      }
    }
  }

 private:
  const Table& table_;
  Network gradient_;
  Network::Units units_, slopes_;
  Slabs<float> by_output_;
  SlabLoss<float> loss_;
};

Singles& parameter(Network& network, Index i) {
  return i < kLayers ? network.weights[i] : network.bends;
}

class Trainer {
 public:
  Trainer(const Network& start, const Knots& knots, const TrainingRows& rows, const Family& family)
      : rows_(rows),
        table_(knots, rows, family),
        levels_(knots.levels().cast<float>()),
        network_(start),
        average_(start),
        means_(start),
        squares_(start),
        workers_{{{table_, start}, {table_, start}}} {
    for (Index i = 0; i <= kLayers; ++i) {
      parameter(means_, i).setZero();
      parameter(squares_, i).setZero();
    }
    curves_ = levels_ + start.bends;
    for (Index i = 0; i < kLayers; ++i) transposed_[i] = start.weights[i].transpose();
  }

  const Network& average() const { return average_; }

  double held_out_loss() {
    const Singles curves = levels_ + average_.bends;
    const std::span<const Index> rows = rows_.held_out;
    std::array<double, kSlabs> losses{};
    parallel_for(kSlabs, [&](Index w) {
      for (Index first = w * kSlab; first < std::ssize(rows); first += kSlabs * kSlab) {
        const auto slab = rows.subspan(first, std::min(kSlab, std::ssize(rows) - first));
        losses[w] += workers_[w].score(average_, curves, slab);
      }
    });
    return losses[0] + losses[1];
  }

  void step() {
    ++steps_;
    parallel_for(kSlabs, [&](Index w) {
      const Index count = std::ssize(rows_.learned);
      std::array<Index, kSlab> slab;
      for (Index r = 0; r < kSlab; ++r) {
        const double draw = uniform_at((steps_ * kSlabs + w) * kSlab + r, count);
        slab[r] = rows_.learned[static_cast<Index>(draw * static_cast<double>(count))];
      }
      workers_[w].score(network_, curves_, slab);
      workers_[w].differentiate(transposed_, slab);
    });
    parallel_for(kSlabs, [&](Index w) {
      for (Index i = 0; i <= kLayers; ++i) {
        const Index count = parameter(network_, i).rows();
        const Index first = count * w / kSlabs, end = count * (w + 1) / kSlabs;
        update(i, first, end);
        follow(i, first, end);
      }
    });
  }

 private:
  // Of these rows of parameter i.
  void update(Index i, Index first, Index end) {
    const auto steps = static_cast<float>(steps_);
    const float rate = kRate * std::min(steps / kRampSteps, 1.0f);
    const float unbiased = std::sqrt(1 - std::pow(kSquaresMemory, steps));
    const float share = std::min(kAveraging / steps, 1.0f);
    const Index width = parameter(network_, i).cols();
    using Pack = Eigen::Array<float, 8, 1>;
    const auto of = [&](Network& network) { return parameter(network, i).data(); };
    float *weights = of(network_), *means = of(means_), *squares = of(squares_),
          *averages = of(average_);
    const float *own = of(workers_[0].gradient()), *other = of(workers_[1].gradient());
    for (Index k = first * width; k < end * width; k += Pack::SizeAtCompileTime) {
      Eigen::Map<Pack> weight(weights + k), mean(means + k), square(squares + k),
          average(averages + k);
      // The tiny term keeps an idle weight's sums from becoming denormal, which is slow.
      const Pack gradient = Pack::Map(own + k) + Pack::Map(other + k) + 1e-15f;
      mean += (1 - kMomentum) * (gradient - mean);
      square += (1 - kSquaresMemory) * (gradient.square() - square);
      weight -= rate * (unbiased * mean * (square + 1e-16f).rsqrt() + kDecay * weight);
      average += share * (weight - average);
    }
  }

  void follow(Index i, Index first, Index end) {
    if (i == kLayers) {
      curves_.middleRows(first, end - first) =
          (levels_ + network_.bends).middleRows(first, end - first);
      return;
    }
    const Singles& weights = network_.weights[i];
    for (Index row = first; row < end; row += 8) {
      for (Index col = 0; col < weights.cols(); col += 8) {
        Eigen::Matrix<float, 8, 8, Eigen::RowMajor> block = weights.block<8, 8>(row, col);
        block.transposeInPlace();  // in registers
        transposed_[i].block<8, 8>(col, row) = block;
      }
    }
  }

  const TrainingRows& rows_;
  Table table_;
  Singles levels_, curves_;
  Network network_, average_, means_, squares_;
  std::array<Singles, kLayers> transposed_;
  std::array<Worker, kSlabs> workers_;
  Index steps_ = 0;
};

}  // namespace

void train(Network& network, const Knots& knots, const TrainingRows& rows, const Family& family,
           Index draws, const InterruptCheck& check) {
  Trainer trainer(network, knots, rows, family);
  double least = INFINITY;
  for (Index review = 0, best = 0; review < kReviews && review <= best + kPatience; ++review) {
    for (Index i = ceil_div(draws, kReviews * kSlabs * kSlab); i > 0; --i) {
      trainer.step();
      if (check) check();
    }
    if (const double loss = trainer.held_out_loss(); loss <= least) {
      least = loss;
      best = review;
      network = trainer.average();
    }
  }
}

}  // namespace varinorm
