#include "varinorm/batch/sample.h"

#include "varinorm/base/hashing.h"
#include "varinorm/base/saved_lists.h"

namespace varinorm {
namespace {

constexpr Index kCells = 2048;

// Collects the least few of many pairs.
template <class Value>
class Least {
 public:
  explicit Least(Index count) : count_(count) {}

  void offer(const Value& value) {
    if (value.first > bound_) return;
    values_.push_back(value);
    if (std::ssize(values_) == 2 * count_) bound_ = sorted().back().first;
  }
  std::vector<Value>& sorted() {
    std::ranges::sort(values_);
    values_.resize(std::min(std::ssize(values_), count_));
    return values_;
  }

 private:
  Index count_;
  std::vector<Value> values_;
  double bound_ = INFINITY;
};

}  // namespace

Sample SampleRequest::empty_sums() const {
  Sample sample;
  sample.task = task;
  sample.features = features;
  sample.most_rows = most_rows;
  sample.most_cells = most_cells;
  return sample;
}

void SampleRequest::add(Sample& sample, const Stretch& stretch) const {
  const LabelledRows& input = stretch.input;
  Sample more = empty_sums();
  Least<std::pair<double, Index>> draws(most_rows);
  Least<std::pair<double, double>> cells(kCells);
  stretch.for_each([&](Index t, Index position) {
    ++more.rows;
    draws.offer({uniform_at(position, seed), t});
    more.least_weight = std::min(more.least_weight, input.weight(t));
    more.most_weight = std::max(more.most_weight, input.weight(t));
    if (task.classifies() && input.weights)
      cells.offer({hash_row(input.rows, t), input.targets[t]});
  });
  for (const auto& [key, t] : draws.sorted()) {
    if (!more.has_room(more.drawn)) break;
    more.keys.push_back(key);
    more.drawn.add(input.rows, t, input.targets_of(t), input.weight(t));
  }
  more.cells = cells.sorted();
  if (sample.rows > 0) more.merge(sample);
  sample = std::move(more);
}

void SampleRequest::transfer(const Archive& archive) {
  archive.field("features", features);
  task.transfer(archive);
  archive.field("seed", seed);
  archive.field("most_rows", most_rows);
  archive.field("most_cells", most_cells);
}

void Sample::merge(const Sample& other) {
  rows += other.rows;
  least_weight = std::min(least_weight, other.least_weight);
  most_weight = std::max(most_weight, other.most_weight);
  KeptRows both;
  std::vector<double> both_keys;
  for (std::size_t own = 0, theirs = 0;
       has_room(both) && own + theirs < keys.size() + other.keys.size();) {
    const bool takes_own =
        theirs == other.keys.size() || (own < keys.size() && keys[own] <= other.keys[theirs]);
    const Sample& from = takes_own ? *this : other;
    const auto t = static_cast<Index>(takes_own ? own++ : theirs++);
    both.add(from.drawn.rows(features), t, from.drawn.targets_of(t), from.drawn.weights[t]);
    both_keys.push_back(from.keys[t]);
  }
  drawn = std::move(both);
  keys = std::move(both_keys);
  cells.insert(cells.end(), other.cells.begin(), other.cells.end());
  std::ranges::sort(cells);
  cells.resize(std::min(std::ssize(cells), kCells));
}

double Sample::counted_above() const {
  const Index count = std::ssize(cells);
  const auto same_row = [&](Index i) {
    return i > 0 && i < count && cells[i].first == cells[i - 1].first;
  };
  Index twinned = 0;
  for (Index i = 0; i < count; ++i) {
    if (same_row(i) && cells[i] == cells[i - 1]) return INFINITY;
    twinned += same_row(i) || same_row(i + 1);
  }
  if (twinned == 0 || 4 * twinned < count || least_weight == most_weight) return INFINITY;
  // Where some rows have no twin the counts are small, and the least is taken for 1.
  return twinned == count ? 0 : least_weight;
}

void Sample::transfer(const Archive& archive) {
  Index count = std::ssize(cells);
  archive.field("rows", rows);
  archive.field("least_weight", least_weight);
  archive.field("most_weight", most_weight);
  drawn.transfer(archive.section("drawn"), most_rows, features, task);
  transfer_list(archive, "keys", keys, drawn.count(), 0, 1);
  archive.field("cells", count, kCells);
  cells.resize(count);
  transfer_values(archive, "hashes", count, 0, 1, [&](Index i) -> auto& { return cells[i].first; });
  transfer_values(archive, "labels", count, 0, INFINITY,
                  [&](Index i) -> auto& { return cells[i].second; });
}

}  // namespace varinorm
