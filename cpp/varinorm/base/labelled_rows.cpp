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

void check_target(double target, Index classes, Index row) {
  if (!std::isfinite(target)) {
    throw std::invalid_argument(
        message("y has ", std::isnan(target) ? "NaN" : "infinity", " at row ", row));
  }
  if (classes > 0 &&
      (target < 0 || target >= static_cast<double>(classes) || target != std::floor(target))) {
    throw std::invalid_argument(message("y has ", target, " at row ", row,
                                        ", which is not a class from 0 to ", classes - 1));
  }
}

void LabelledRows::check(Index features, Index classes, const InterruptCheck& interrupt,
                         double longest) const {
  const Index count = rows.count();
  check_width(rows, features);
  check_length("y", targets.size(), count);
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
      check_target(targets[t], classes, t);
      if (!(weight >= 0 && std::isfinite(weight))) {
        throw std::invalid_argument(message("sample_weight has ", weight, " at row ", t,
                                            "; weights must be finite and not negative"));
      }
      if (weight > 0 && std::max({length, std::abs(targets[t]), weight}) > longest) {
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
