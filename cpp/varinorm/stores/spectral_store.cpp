#include "varinorm/stores/spectral_store.h"

#include <cmath>
#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/pool.h"
#include "varinorm/kernels/eigh_update.h"
#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

using simd::line;

// Rank-one updates beat a fresh decomposition for a few rows. Their rounding adds up, so they stop.
constexpr Index kFewRows = 4, kMostRankOneUpdates = 256;

}  // namespace

SpectralStore::SpectralStore(Index dimension, double ridge, Power power, bool spread)
    : ShiftedStore(dimension, ridge, power, spread) {
  require_memory(8 * std::pow(static_cast<double>(dimension), 2), dimension);
  raw_.resize(4 * block_size(), round_up(dimension, 16) + 8);
  reset_matrix();
}

void SpectralStore::reset_matrix() {
  gram_.setZero(dimension_, dimension_);
  basis_ = {Vector::Constant(dimension_, ridge_), {}};
  unsummed_ = rank_one_updates_ = 0;
}

Index SpectralStore::block_size() const { return dimension_ < 384 ? 12 : 24; }

// Pending rows cost O(m k d) each, and a refresh O(d^3). The factors take at most 2 d^2 doubles.
Index SpectralStore::capacity_for(Index poles) const {
  const double share = std::min(0.5, 2 / std::sqrt(static_cast<double>(poles)));
  return std::max<Index>(36, std::lround(share * static_cast<double>(dimension_)));
}

void SpectralStore::adopt_poles() {
  base_resolvents_.resize(dimension_, shifts_.size());
  for (Index i = 0; i < dimension_; ++i) {
    base_resolvents_.row(i) = (basis_.values[i] + shifts_.array()).inverse();
  }
}

void SpectralStore::add_base_product(const VectorView& x, VectorSpan out) const {
  out += basis_.values.cwiseProduct(x);
}

Vector SpectralStore::to_basis(const VectorView& v) const {
  if (!has_basis()) return v;
  Vector x(dimension_);
  multiply_rows(x, basis_.vectors, v);
  return x;
}

Vector SpectralStore::from_basis(Vector x) const {
  if (!has_basis()) return x;
  Vector v = Vector::Zero(dimension_);
  add_rows(v, basis_.vectors, x);
  return v;
}

void SpectralStore::add_to_gram(MatrixSpan gram) const {
  constexpr Index kBand = 96;
  const Index bands = ceil_div(dimension_, kBand);
  const auto raw = raw_.topRows(unsummed_);
  parallel_for(bands, [&](Index band) {
    const Index top = band * kBand, height = std::min(kBand, dimension_ - top);
    add_product(gram.block(top, 0, height, top + height), raw.middleCols(top, height).transpose(),
                raw.leftCols(top + height));
  });
}

void SpectralStore::sum_raw_rows() {
  add_to_gram(gram_);
  unsummed_ = 0;
}

MatrixSpan SpectralStore::copy_raw(const Rows& offered, double scale) {
  if (unsummed_ + offered.count() > raw_.rows()) sum_raw_rows();
  auto raw = raw_.block(unsummed_, 0, offered.count(), dimension_);
  for (Index b = 0; b < offered.count(); ++b) offered.copy(b, scale, raw.row(b).transpose());
  return raw;
}

void SpectralStore::load_rows(const Rows& offered, double scale) {
  const MatrixSpan raw = copy_raw(offered, scale);
  MatrixSpan turned = rows(pending_, offered.count());
  if (!has_basis()) {
    turned = raw;
  } else if (raw.rows() < 3) {
    for (Index b = 0; b < raw.rows(); ++b) {
      multiply_rows(turned.row(b).transpose(), basis_.vectors, raw.row(b).transpose());
    }
  } else {
    Matrix columns = Matrix::Zero(dimension_, raw.rows());
    add_product(columns, basis_.vectors, raw.transpose());
    transpose(turned, columns);
  }
}

Index SpectralStore::append(const Rows& offered) {
  if (!must_compress_ &&
      pending_ + offered.count() < capacity_for(std::max<Index>(8, weights_.size()))) {
    prepare();
    const Index taken = stage(offered, 1);
    keep(taken);
    return taken;
  }
  outdated_ = must_compress_ = true;
  const Index taken = std::min(offered.count(), raw_.rows());
  copy_raw(offered.slice(0, taken), 1);
  unsummed_ += taken;
  return taken;
}

void SpectralStore::couple(Index first, Index count, MatrixSpan out) {
  const Index poles = shifts_.size();
  if (scaled_.cols() < count * poles) scaled_.resize(dimension_, count * poles);
  const MatrixView added = rows(first, count);
  const Index parts = dimension_ * count * poles < 50'000 ? 1 : 4;
  parallel_for(parts, [&](Index part) {
    for (Index i = part * dimension_ / parts; i < (part + 1) * dimension_ / parts; ++i) {
      for (Index b = 0; b < count; ++b) {
        for (Index j = 0; j < poles; j += 8) {
          line(&scaled_(i, b * poles + j)) = added(b, i) * line(&base_resolvents_(i, j));
        }
      }
    }
  });
  out.setZero();
  add_product(out, rows(0, first + count), scaled_.leftCols(count * poles));
}

void SpectralStore::project(const VectorView& x, Index first, MatrixSpan out) const {
  out.setZero();
  const Matrix scaled = x.asDiagonal() * base_resolvents_;
  add_product(out, rows(first, out.rows()), scaled);
}

Vector SpectralStore::base_duals(const VectorView& x) const {
  return base_resolvents_.transpose() * x.cwiseAbs2();
}

// Column j is R_j (scale * x - U' c_j).
Matrix SpectralStore::resolvents(const VectorView& x, double scale, const Matrix& c) const {
  Matrix columns = (scale * x).replicate(1, shifts_.size());
  add_product(columns, rows(0, c.rows()).transpose(), c, -1);
  columns.array() *= base_resolvents_.array();
  return columns;
}

Vector SpectralStore::combine(const VectorView& x, double scale, const Matrix& c) const {
  return resolvents(x, scale, c) * weights_;
}

void SpectralStore::compress() {
  sum_raw_rows();
  // The decomposition needs the room, and G alone defines A.
  basis_.vectors = Matrix();
  if (dimension_ > 128) {
    scaled_ = Matrix();
    factors_.reserve(0, 0);
  }
  basis_ = eigh(gram_);
  basis_.values = ridge_ + basis_.values.array().max(0);
  pending_ = rank_one_updates_ = 0;
  mass_ = 0;
}

void SpectralStore::root_rows(MatrixSpan rows, bool inverse) {
  const bool basis_is_due = must_compress_ || (has_basis() && pending_ == 0);
  if (rows.rows() < std::max<Index>(4, basis_is_due ? 0 : dimension_ / 8)) {
    for (auto row : rows.rowwise())
      row = inverse ? apply(row.transpose()) : apply_inverse(row.transpose());
    return;
  }
  const Eigenpairs& pairs = eigenpairs();
  const Eigen::ArrayXd roots = pairs.values.cwiseSqrt();
  Matrix turned = large_matrix(rows.rows(), dimension_);
  turned.setZero();
  add_product(turned, rows, pairs.vectors.transpose());
  turned.array().rowwise() *= (inverse ? roots.inverse().eval() : roots).transpose();
  rows.setZero();
  add_product(rows, turned, pairs.vectors);
}

const Eigenpairs& SpectralStore::eigenpairs() {
  if (!must_compress_ && has_basis() && pending_ <= kFewRows &&
      rank_one_updates_ + pending_ <= kMostRankOneUpdates) {
    if (pending_ == 0) return basis_;
    Matrix raw(pending_, dimension_);
    for (Index t = 0; t < pending_; ++t) raw.row(t) = from_basis(rows(t, 1).transpose());
    outdated_ = must_compress_ = true;  // until the basis is whole again
    for (const auto& row : raw.rowwise()) basis_ = eigh_update(std::move(basis_), row.transpose());
    basis_.values = basis_.values.cwiseMax(ridge_);
    rank_one_updates_ += std::exchange(pending_, 0);
    mass_ = 0;
    must_compress_ = false;
  } else {
    outdated_ = must_compress_ = true;
    prepare();
  }
  return basis_;
}

Matrix SpectralStore::dense() {
  Matrix lower = gram_;
  add_to_gram(lower);
  lower.diagonal().array() += ridge_;
  return lower.selfadjointView<Eigen::Lower>();
}

void SpectralStore::scale_matrix(double factor) {
  sum_raw_rows();
  gram_ *= factor;
  basis_.values = ridge_ + factor * (basis_.values.array() - ridge_);
}

void SpectralStore::transfer_matrix(const Archive& archive) {
  double* saved = archive.slot("gram", 1, dimension_ * (dimension_ + 1) / 2).data();
  for (Index i = 0; i < dimension_; saved += ++i) {
    archive.loading() ? std::copy_n(saved, i + 1, &gram_(i, 0))
                      : std::copy_n(&gram_(i, 0), i + 1, saved);
  }

  archive.field("unsummed_count", unsummed_, raw_.rows());
  archive.block("unsummed", raw_.topLeftCorner(unsummed_, dimension_));
  archive.field("rank_one_updates", rank_one_updates_);
  archive.field("eigenvalues", basis_.values);
  bool turned = has_basis();
  archive.field("has_basis", turned);
  if (!turned) return;
  basis_.vectors.resize(dimension_, dimension_);
  archive.block("eigenvectors", basis_.vectors);
}

}  // namespace varinorm
