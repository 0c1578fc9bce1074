#include "varinorm/base/labelled_rows.h"

#include <cmath>
#include <exception>
#include <stdexcept>

#include "varinorm/base/pool.h"

namespace varinorm {
namespace {

constexpr Index kTaskCells = 1 << 16, kRound = 64;

void check_length(const char* name, std::size_t length, Index rows) {
  if (static_cast<Index>(length) == rows) return;
  throw std::invalid_argument(
      message(name, " has ", length, " entries, but X has ", rows, " rows"));
}

}  // namespace

void check_width(const Rows& rows, Index features) {
  if (rows.width() == features) return;
  throw std::invalid_argument(
      message("X has ", rows.width(), " columns, but the model has ", features));
}

void LabelledRows::check(Index features, const Task& task, const InterruptCheck& interrupt,
                         double longest) const {
  if (checked) return;
  const Index count = rows.count();
  if (width != task.targets) {
    throw std::invalid_argument(
        message("y has ", width, " columns, but the model has ", task.targets, " targets"));
  }
  check_width(rows, features);
  check_length("y", targets.size() / width, count);
  if (weights) check_length("sample_weight", weights->size(), count);
  for (const auto t : order.value_or(std::span<const std::int64_t>())) {
    if (t < 0 || t >= count)
      throw std::invalid_argument(message("order has ", t, ", but X has ", count, " rows"));
  }
  const auto check_rows = [&](Index first, Index end) {
    end = std::min(end, count);
    const bool plain = std::sqrt(rows.slice(first, end - first).sum_of_squares()) < longest;
    for (Index t = first; t < end; ++t) {
      const double length = plain ? 0 : rows.checked_length(t, "X"), weight = this->weight(t);
      double largest = std::max(length, weight);
      for (const double target : targets_of(t)) {
        task.check(target, t);
        largest = std::max(largest, std::abs(target));
      }
      if (!(weight >= 0 && std::isfinite(weight))) {
        throw std::invalid_argument(message("sample_weight has ", weight, " at row ", t,
                                            "; weights must be finite and not negative"));
      }
      if (weight > 0 && largest > longest) {
        throw std::invalid_argument(
            message("row ", t, " has a value beyond ", longest, ", whose square cannot be summed"));
      }
    }
  };
  const Index step =
      (rows.by_column() ? 512 : 64) + kTaskCells / (static_cast<Index>(rows.mean_entries()) + 8);
  if (count <= step) return check_rows(0, count);
  for (Index start = 0; start < count; start += kRound * step) {
    std::exception_ptr errors[kRound];
    parallel_for(std::min(kRound, ceil_div(count - start, step)), [&](Index i) {
      try {
        check_rows(start + i * step, start + (i + 1) * step);
      } catch (const std::invalid_argument&) {
        errors[i] = std::current_exception();
      }
    });
    for (const auto& error : errors) {
      if (error) std::rethrow_exception(error);
    }
    if (interrupt) interrupt();
  }
}

}  // namespace varinorm
