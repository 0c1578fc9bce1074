#include "varinorm/stores/frequent_directions.h"

#include <cmath>
#include <limits>

#include "varinorm/base/pool.h"
#include "varinorm/kernels/dense.h"
#include "varinorm/kernels/product.h"

namespace varinorm {

double shrink_sketch(MatrixSpan rows, MatrixSpan gram) {
  const Index full = rows.rows(), kept = full / 2;
  const Eigenpairs pairs = eigh(gram);
  // Rounding alone is no loss: rows that span at most `kept` directions stay exact.
  const double noise = 4 * full * std::numeric_limits<double>::epsilon() * pairs.values[full - 1];
  const double delta = pairs.values[kept - 1] > noise ? pairs.values[kept - 1] : 0;

  Matrix mix = pairs.vectors.bottomRows(kept);
  gram.setZero();
  for (Index i = 0; i < kept; ++i) {
    const double square = pairs.values[kept + i];
    gram(i, i) = std::max(square - delta, 0.0);
    mix.row(i) *= gram(i, i) > 0 ? std::sqrt(gram(i, i) / square) : 0;
  }
  // In place, a few columns at a time: the rows may be most of the memory.
  constexpr Index kColumns = 768;
  parallel_for(ceil_div(rows.cols(), kColumns), [&](Index task) {
    auto columns =
        rows.middleCols(task * kColumns, std::min(kColumns, rows.cols() - task * kColumns));
    Matrix mixed = Matrix::Zero(kept, columns.cols());
    add_product(mixed, mix, columns);
    columns.topRows(kept) = mixed;
  });
  return delta;
}

}  // namespace varinorm
