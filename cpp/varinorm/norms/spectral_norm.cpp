#include "varinorm/norms/spectral_norm.h"

#include "varinorm/kernels/dense.h"
#include "varinorm/kernels/product.h"
#include "varinorm/norms/full_norm.h"
#include "varinorm/stores/leader.h"
#include "varinorm/stores/spectral_store.h"

namespace varinorm {

using simd::Line;
using simd::line;

SpectralNorm::SpectralNorm(std::unique_ptr<ShiftedStore> store)
    : Norm(store->dimension()), store_(std::move(store)) {
  outlooks_.resize(store_->block_size());
}

Matrix SpectralNorm::dense() const {
  if (store_->power() == Power::kInverse) return store_->dense();
  const Eigenpairs pairs = eigh(store_->dense());
  const Matrix half =
      pairs.values.array().max(1).sqrt().sqrt().matrix().asDiagonal() * pairs.vectors;
  Matrix root = Matrix::Zero(dimension(), dimension());
  add_product(root, half.transpose(), half);
  return root;
}

Vector SpectralNorm::map_spectrum(const VectorView& v, const SpectralChange& change) const {
  if (store_->power() == Power::kInverse) return store_->map_spectrum(v, change);
  return store_->map_spectrum(v, [&](const Vector& values, Vector& coordinates) {
    change(values.cwiseSqrt(), coordinates);
  });
}

void SpectralNorm::track() {
  if (tracked_) return;
  store_->prepare();
  const Index pending = store_->pending(), poles = store_->weights().size();
  turned_theta_ = store_->has_basis() ? store_->to_basis(theta_) : Vector();
  whitened_.resize(store_->capacity(), poles);
  whitened_.topRows(pending) = store_->whiten(turned_theta());
  theta_duals_ = store_->base_duals(turned_theta()) -
                 whitened_.topRows(pending).colwise().squaredNorm().transpose();
  tracked_ = true;
}

// theta += z for previewed round b, which is row t of U: r += L(t, :), and r gains an entry.
void SpectralNorm::advance(Matrix& whitened, Index b) const {
  const Index t = store_->pending() + b;
  const Capacitance& factors = store_->factors();
  for (Index j = 0; j < whitened.cols(); j += 8) {
    for (Index s = 0; s < t; ++s) line(&whitened(s, j)) += factors.entry(j, t, s);
    const Line dual = store_->dual(b).segment<8>(j);
    line(&whitened(t, j)) = (line(&alignments_(b, j)) + dual) * factors.entry(j, t, t);
  }
}

std::span<const Outlook> SpectralNorm::preview(const Rows& gradients, double scale) {
  track();
  previewed_ = gradients;
  scale_ = scale;
  const Index count = store_->stage(gradients, scale), first = store_->pending();
  const Vector& weights = store_->weights();
  alignments_.resize(store_->block_size(), weights.size());
  next_theta_duals_.resize(store_->block_size(), weights.size());
  store_->project(turned_theta(), first, alignments_.topRows(count));
  if (count > 1) {
    trial_whitened_.resize(whitened_.rows(), whitened_.cols());
    trial_whitened_.topRows(first) = whitened_.topRows(first);
  }
  const Matrix& whitened = count > 1 ? trial_whitened_ : whitened_;

  for (Index b = 0; b < count; ++b) {
    const double* theta_duals = b ? &next_theta_duals_(b - 1, 0) : theta_duals_.data();
    Line sums[3] = {Line::Zero(), Line::Zero(), Line::Zero()};
    for (Index j = 0; j < weights.size(); j += 8) {
      Line a = line(&alignments_(b, j));
      for (Index s = 0; s < b; ++s) a += store_->coupling(s, b).segment<8>(j).array().transpose();
      for (Index s = 0; s < first + b; ++s) {
        a -= store_->factors().entry(j, first + b, s) * line(&whitened(s, j));
      }
      const Line q = store_->dual(b).segment<8>(j), before = line(theta_duals + j);
      line(&alignments_(b, j)) = a;
      line(&next_theta_duals_(b, j)) = before + leader_move(a, q).growth;
      sums[0] += line(&weights[j]) * q;
      sums[1] += line(&weights[j]) * a;
      sums[2] += line(&weights[j]) * before;
    }
    outlooks_[b] = {sums[0].sum(), sums[1].sum(), sums[2].sum()};
    if (b + 1 < count) advance(trial_whitened_, b);
  }
  return {outlooks_.data(), static_cast<std::size_t>(count)};
}

// With the first `rows` rows of U in A.
Vector SpectralNorm::current_leader(Index rows) const {
  Matrix coefficients = whitened_.topRows(rows);
  store_->factors().solve_transposed_in_place(coefficients);
  return store_->from_basis(store_->combine(turned_theta(), 1, coefficients));
}

void SpectralNorm::commit(const VectorView& multipliers, double* leaders) {
  const Index count = multipliers.size(), first = store_->pending();
  const MatrixView staged = store_->staged(count);
  if (!owes_ && !multipliers.isZero(0)) {
    owes_ = true;
    owed_whitened_.setZero(whitened_.rows(), whitened_.cols());
    owed_rows_.setZero(whitened_.rows());
  }
  for (Index b = 0; b < count; ++b) {
    const Index t = first + b;
    if (leaders) Eigen::Map<Vector>(leaders + b * dimension(), dimension()) = current_leader(t);
    if (owes_) {
      owed_whitened_.topRows(t) += multipliers[b] * whitened_.topRows(t);
      owed_rows_[t] = owed_ += multipliers[b];
    }
    advance(whitened_, b);
    if (store_->has_basis()) {
      previewed_->add_to(b, scale_, theta_);
      turned_theta_ += staged.row(b);
    } else if (leaders) {
      theta_ += staged.row(b);
    }
  }
  if (!store_->has_basis() && !leaders) add_rows(theta_, staged, Vector::Ones(count));
  theta_duals_ = next_theta_duals_.row(count - 1);
  store_->keep(count);
  stale_ = true;
  if (!store_->ready()) before_theta_changes();
}

Vector SpectralNorm::leader_sum() const {
  if (!owes_) return leader_sum_;
  Matrix coefficients = owed_whitened_.topRows(store_->pending());
  store_->factors().solve_transposed_in_place(coefficients);
  coefficients.colwise() += owed_rows_.head(store_->pending());
  return leader_sum_ + store_->from_basis(store_->combine(turned_theta(), owed_, coefficients));
}

void SpectralNorm::settle_leader_sum() {
  if (owes_) leader_sum_ = leader_sum();
  owed_ = 0;
  owes_ = false;
}

void SpectralNorm::before_theta_changes() {
  settle_leader_sum();
  tracked_ = false;
}

// Each increment is a row of G with one entry. Woodbury's identity would lose digits to pending
// rows that dwarf the rest of the matrix, as the first scales do.
void SpectralNorm::add_to_diagonal(const Vector& increments, bool dwarfs) {
  std::vector<double> entries;
  std::vector<std::int32_t> columns;
  std::vector<std::int64_t> starts{0};
  for (Index j = 0; j < dimension(); ++j) {
    if (!(increments[j] > 0)) continue;
    entries.push_back(std::sqrt(FullNorm::kRidge * increments[j]));
    columns.push_back(static_cast<std::int32_t>(j));
    starts.push_back(std::ssize(entries));
  }
  const Rows rows(entries.data(), columns.data(), starts.data(), std::ssize(entries), dimension());
  auto& store = static_cast<SpectralStore&>(*store_);
  for (Index done = 0; done < rows.count();)
    done += store.append(rows.slice(done, rows.count() - done));
  if (dwarfs) store.compress_soon();
}

void SpectralNorm::reset_matrix() {
  store_->reset();
  if (scales_.size() > 0) add_to_diagonal(scales_.array().square() - 1, true);
}

void SpectralNorm::raise_matrix(std::span<const Rise> rises) {
  before_theta_changes();
  const auto jumps = [&](const Rise& rise) { return rise.scale > 4 * scales_[rise.coordinate]; };
  add_to_diagonal(increments(rises), std::ranges::any_of(rises, jumps));
  stale_ = true;
}

void SpectralNorm::solve_leader() {
  track();
  leader_ = current_leader(store_->pending());
}

void SpectralNorm::transfer_matrix(const Archive& archive) {
  store_->transfer(archive);
  archive.field("tracked", tracked_);
  archive.require(!tracked_ || store_->ready(), "tracked");
  if (!tracked_) return;
  const Index pending = store_->pending(), poles = store_->weights().size();
  whitened_.resize(store_->capacity(), poles);
  theta_duals_.resize(poles);
  turned_theta_.resize(store_->has_basis() ? dimension() : 0);
  archive.field("turned_theta", turned_theta_);
  archive.block("whitened_theta", whitened_.topRows(pending));
  archive.field("theta_duals", theta_duals_);
  archive.field("owes", owes_);
  if (!owes_) return;
  if (archive.loading()) {
    owed_whitened_.setZero(whitened_.rows(), poles);
    owed_rows_.setZero(whitened_.rows());
  }
  archive.field("owed", owed_);
  archive.block("owed_whitened", owed_whitened_.topRows(pending));
  archive.field("owed_rows", owed_rows_.head(pending));
}

}  // namespace varinorm
