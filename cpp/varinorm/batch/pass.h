// One reading of rows that can be read again. Every pass of a batch fit is a sum over the rows, so
// they may lie in one array, in a file or on many machines, in any order.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/base/labelled_rows.h"
#include "varinorm/base/pool.h"

namespace varinorm {

class Pass {
 public:
  virtual ~Pass() = default;

  virtual void add(const LabelledRows& input, const InterruptCheck& check) = 0;

  // For rows that lie elsewhere: the request goes there, and sums come back.
  static std::unique_ptr<Pass> requested(const Archive& request);
  virtual void save_request(const Archive& archive) = 0;
  virtual void save_sums(const Archive& archive) = 0;
  virtual void add_sums(const Archive& archive) = 0;

  // Of the next row with any weight. It must be the same for a row in every pass.
  Index position = 0;
};

class Shards {
 public:
  virtual ~Shards() = default;
  virtual void run(Pass& pass) = 0;  // gives it every row
};

class HeldRows final : public Shards {
 public:
  HeldRows(const LabelledRows& input, const InterruptCheck& check) : input_(input), check_(check) {}
  void run(Pass& pass) override { pass.add(input_, check_); }

 private:
  LabelledRows input_;
  const InterruptCheck& check_;
};

// Rows [first, end) of the input. Those of positive weight have consecutive positions.
struct Stretch {
  // Calls visit(t, position) for each of those.
  template <class Visit>
  void for_each(Visit&& visit) const {
    constexpr Index kAhead = 24;
    for (Index t = first, next = position; t < end; ++t) {
      input.rows.prefetch(std::min(t + kAhead, end - 1));
      if (input.weight(t) > 0) visit(t, next++);
    }
  }

  // Calls visit(input, t, position) likewise, for whoever reads whole rows. Those that lie column
  // by column, as a data frame's do, are first transposed into cache, a block at a time.
  template <class Visit>
  void read_each(Visit&& visit) const {
    const bool by_column = input.rows.by_column();
    const Index step = by_column ? round_up(32 + (1 << 14) / input.rows.width(), 8) : end - first;
    Matrix block(by_column ? std::min(step, end - first) : 0, input.rows.width());
    for (Index start = first, next = position; start < end; start += step) {
      const Index count = std::min(step, end - start);
      LabelledRows part = input.slice(start, count);
      if (by_column) part.rows = part.rows.copied_to(block);
      Stretch{part, 0, count, 0}.for_each([&](Index t, Index) { visit(part, t, next++); });
    }
  }

  const LabelledRows& input;
  Index first, end, position;
};

// Rough flops: for each row, for each of its entries, and to make and merge one more set of sums.
struct Costs {
  double row, entry, sums;
};

// A Request has kKind, Sums, costs(), empty_sums(), add(sums, stretch) and transfer(archive), and
// may check the input. Sums have merge(other) and transfer(archive).
template <class Request>
class SummingPass final : public Pass {
 public:
  using Sums = typename Request::Sums;

  explicit SummingPass(Request request) : request_(std::move(request)) {
    parts_.push_back({request_.empty_sums()});
  }

  void add(const LabelledRows& input, const InterruptCheck& check) override {
    constexpr double kRoundFlops = 1e10, kLeastTask = 4e5, kMostParts = 16;
    if constexpr (requires { request_.check(input, check); }) request_.check(input, check);
    const Costs costs = request_.costs();
    const Index count = input.rows.count();
    const double row_work = costs.row + costs.entry * input.rows.mean_entries();
    const auto step = static_cast<Index>(kRoundFlops / row_work) + 1;
    for (Index start = 0; start < count; start += step) {
      const Index size = std::min(step, count - start);
      // Two parts as soon as they pay, and more only when they cost next to nothing.
      const double worth = static_cast<double>(size) * row_work / (kLeastTask + costs.sums);
      const auto parts = static_cast<Index>(std::bit_floor(
          static_cast<unsigned>(worth < 2 ? 1 : std::clamp(worth / 32, 2.0, kMostParts))));
      while (std::ssize(parts_) < parts) parts_.push_back({request_.empty_sums()});
      std::vector<Stretch> stretches;
      for (Index i = 0; i < parts; ++i) {
        const Index first = start + size * i / parts, end = start + size * (i + 1) / parts;
        stretches.push_back({input, first, end, position});
        position += end - first;
        if (input.weights)
          position -= std::ranges::count(input.weights->subspan(first, end - first), 0.0);
      }
      parallel_for(parts, [&](Index i) { request_.add(parts_[i], stretches[i]); });
      if (check) check();
    }
  }

  void save_request(const Archive& archive) override {
    Index kind = Request::kKind;
    archive.field("kind", kind);
    request_.transfer(archive);
  }
  void save_sums(const Archive& archive) override { total().transfer(archive); }
  void add_sums(const Archive& archive) override {
    Sums more = request_.empty_sums();
    more.transfer(archive);
    parts_[0].merge(more);
  }

  Sums& total() {
    for (; parts_.size() > 1; parts_.pop_back()) parts_[0].merge(parts_.back());
    return parts_[0];
  }

 private:
  Request request_;
  struct alignas(128) Part : Sums {};  // so that threads share no cache line
  std::vector<Part> parts_;
};

template <class Request>
typename Request::Sums sum_over(Shards& shards, Request request) {
  SummingPass<Request> pass(std::move(request));
  shards.run(pass);
  return std::move(pass.total());
}

// Sums and requests take the shape that was saved.
template <class Dense>
void transfer_resized(const Archive& archive, const std::string& name, Dense& values) {
  Index rows = values.rows(), columns = values.cols();
  archive.field(name + ".rows", rows);
  archive.field(name + ".columns", columns);
  MatrixSpan saved = archive.slot(name, rows, columns);
  if (archive.loading()) {
    values = saved.cast<typename Dense::Scalar>();
  } else {
    saved = values.template cast<double>();
  }
}

}  // namespace varinorm
