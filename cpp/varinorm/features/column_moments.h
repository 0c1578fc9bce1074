// Each column's mean and variance in a stream, which give its typical part in a score. Past the
// first rows a sample is enough. The sums are about the standardiser's centres.
#pragma once

#include "varinorm/base/hashing.h"
#include "varinorm/base/saved_lists.h"
#include "varinorm/features/standardizer.h"

namespace varinorm {

class ColumnMoments {
 public:
  void reset() { *this = {}; }

  void observe(const Deviations& row, double weight, Index position, Index features) {
    constexpr Index kAllUntil = 4096;
    constexpr double kStride = 16;
    if (position >= kAllUntil) {
      if (kStride * uniform_at(position, 3) >= 1) return;
      weight *= kStride;
    }
    make_room(features);
    weight_ += weight;
    if (row.sparse) {
      for (const auto [i, deviation] : row.entries) add(i, weight * deviation, deviation);
    } else {
      for (Index i = 0; i < features; ++i) add(i, weight * row.dense[i], row.dense[i]);
    }
  }

  // `moments` are about the centres.
  void assign(const Matrix& moments, double weight) {
    sums_.resize(moments.cols());
    weight_ = weight;
    for (Index i = 0; i < moments.cols(); ++i)
      sums_[i] = {weight * moments(0, i), weight * moments(1, i)};
  }

  // A row of means, and one of variances.
  Matrix read(const Standardizer& standardizer) const {
    Matrix moments(2, standardizer.features());
    for (Index i = 0; i < moments.cols(); ++i) {
      const Sums sums = i < std::ssize(sums_) ? sums_[i] : Sums{};
      const double mean = weight_ > 0 ? sums.first / weight_ : 0;
      moments(0, i) = standardizer.centre(i) + mean;
      // A model of format 1 has no sums, and a reach is about three deviations.
      moments(1, i) = weight_ > 0 ? std::max(sums.second / weight_ - mean * mean, 0.0)
                                  : std::pow(standardizer.column(i).reach / 3, 2);
    }
    return moments;
  }

  void merge(const ColumnMoments& other, const Standardizer& theirs, const Standardizer& own) {
    if (other.weight_ == 0) return;
    const Matrix moments = other.read(theirs);
    make_room(own.features());
    weight_ += other.weight_;
    for (Index i = 0; i < own.features(); ++i) {
      const double mean = moments(0, i) - own.centre(i);
      add(i, other.weight_ * mean, mean);
      sums_[i].second += other.weight_ * moments(1, i);
    }
  }

  void permute(std::span<const Index> places) {
    make_room(std::ssize(places));
    move_to_places(sums_, places);
  }

  void transfer(const Archive& archive, Index features) {
    if (archive.loading()) reset();
    make_room(features);
    archive.field("weight", weight_);
    const auto used =
        transfer_used(archive, features, [&](Index i) { return sums_[i].second != 0; });
    transfer_values(archive, "sums", std::ssize(used), -INFINITY, INFINITY,
                    [&](Index i) -> double& { return sums_[used[i]].first; });
    transfer_values(archive, "squares", std::ssize(used), 0, INFINITY,
                    [&](Index i) -> double& { return sums_[used[i]].second; });
  }

 private:
  struct Sums {
    double first = 0, second = 0;
  };

  void make_room(Index features) { sums_.resize(features); }
  void add(Index i, double weighted, double deviation) {
    sums_[i].first += weighted;
    sums_[i].second += weighted * deviation;
  }

  std::vector<Sums> sums_;
  double weight_ = 0;
};

}  // namespace varinorm
