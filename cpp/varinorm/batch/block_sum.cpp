#include "varinorm/batch/block_sum.h"

#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/kernels/gram.h"
#include "varinorm/kernels/product.h"
#include "varinorm/stores/frequent_directions.h"

namespace varinorm {

BlockSum::BlockSum(Index width, Index room) : rows(0, width), room_(room) {
  if (room != kAsGram) return;
  gram = large_matrix(width, width);
  gram.setZero();
}

double BlockSum::split_cost(Index width, Index room) {
  constexpr Index kWidestSplit = 1100;
  return width > kWidestSplit || room > 0 ? INFINITY : 40.0 * static_cast<double>(width * width);
}

double BlockSum::row_cost(Index width, Index room) {
  return static_cast<double>(width * (room == kAsGram ? width : std::min(6 * room, width)));
}

double* BlockSum::next_row() {
  if (room_ == kAsGram && count_ == kGramDepth)
    add_gram(gram, rows.topRows(std::exchange(count_, 0)));
  if (room_ != kAsGram && count_ == room_) {
    Matrix products = Matrix::Zero(room_, room_);
    add_product(products, rows, rows.transpose());
    dropped += shrink_sketch(rows, products);
    count_ = room_ / 2;
  }
  if (count_ == rows.rows()) {
    const Index height = room_ == kAsGram ? kGramDepth : std::min(room_, 2 * count_ + kGramDepth);
    rows.conservativeResize(height, Eigen::NoChange);
  }
  return &rows(count_++, 0);
}

void BlockSum::flush() {
  if (room_ == kAsGram) add_gram(gram, rows.topRows(std::exchange(count_, 0)));
  rows.conservativeResize(count_, Eigen::NoChange);
}

void BlockSum::merge(BlockSum& other) {
  gram += other.gram;
  dropped += other.dropped;
  for (Index t = 0; t < other.count_; ++t) std::copy_n(&other.rows(t, 0), rows.cols(), next_row());
}

void BlockSum::transfer(const Archive& archive) {
  flush();
  archive.block("gram", gram);
  transfer_resized(archive, "rows", rows);
  archive.field("dropped", dropped);
  count_ = rows.rows();
}

}  // namespace varinorm
