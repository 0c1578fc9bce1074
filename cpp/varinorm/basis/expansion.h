// Rows with a basis's columns in front. They are dense unless that would multiply their size.
#pragma once

#include "varinorm/basis/basis.h"
#include "varinorm/basis/ranges.h"
#include "varinorm/batch/pass.h"

namespace varinorm {

class Expansion {
 public:
  static constexpr Index kRows = 512;  // that are worth expanding at once

  // The rows' own cells are clipped to `ranges`, if given.
  Expansion(const Basis& basis, const Rows& rows, const Ranges* ranges = nullptr);

  Rows whole() const;
  Rows own() const;  // without the basis

 private:
  Index size_, features_;
  bool sparse_;
  Matrix dense_;
  KeptRows whole_, own_;  // if sparse
};

// A pass of a batch fit over the expanded rows.
class ExpandingPass final : public Pass {
 public:
  ExpandingPass(Basis basis, Pass& pass) : basis_(std::move(basis)), pass_(pass) {}
  // As Pass::requested, for requests with a basis too.
  static std::unique_ptr<Pass> requested(const Archive& request);

  void add(const LabelledRows& input, const InterruptCheck& check) override;
  void save_request(const Archive& archive) override;
  void save_sums(const Archive& archive) override { pass_.save_sums(archive); }
  void add_sums(const Archive& archive) override { pass_.add_sums(archive); }

 private:
  static constexpr Index kKind = 4;

  Basis basis_;
  Pass& pass_;
  std::unique_ptr<Pass> owned_;
};

class ExpandedShards final : public Shards {
 public:
  ExpandedShards(const Basis& basis, Shards& shards) : basis_(basis), shards_(shards) {}
  void run(Pass& pass) override {
    ExpandingPass expanding(basis_, pass);
    shards_.run(expanding);
  }

 private:
  const Basis& basis_;
  Shards& shards_;
};

}  // namespace varinorm
