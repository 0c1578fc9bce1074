// A sum of outer products of rows. It is a Gram matrix; or the rows themselves, which is smaller
// while they are fewer than the columns; or, once they fill their room, a sketch of them.
#pragma once

#include "varinorm/batch/pass.h"

namespace varinorm {

class BlockSum {
 public:
  static constexpr Index kAsGram = 0;

  BlockSum() = default;
  // `room` is the most rows to keep, an even number, or kAsGram.
  BlockSum(Index width, Index room);

  // The flops to make and merge one more. A large one is not split, and uses the threads itself.
  static double split_cost(Index width, Index room);
  static double row_cost(Index width, Index room);

  double* next_row();  // to be filled at once
  void flush();        // before `gram` or `rows` is read
  void merge(BlockSum& other);
  void transfer(const Archive& archive);

  Matrix gram;  // its upper triangle
  Matrix rows;
  double dropped = 0;  // a sketch lacks at most this multiple of the identity

 private:
  Index room_ = kAsGram, count_ = 0;
};

}  // namespace varinorm
