// The feature of each key seen so far, so that a model's size follows what it has seen. Once it is
// full, new keys share a bounded number of buckets.
#pragma once

#include "varinorm/base/hashing.h"
#include "varinorm/features/tokens.h"

namespace varinorm {

class Vocabulary {
 public:
  static constexpr std::int32_t kAbsent = -1;

  explicit Vocabulary(std::size_t room) : room_(room), slots_(16) {}

  const std::vector<Key>& keys() const { return keys_; }
  void prefetch(Key key) const {
    __builtin_prefetch(&slots_[scrambled(key) & (slots_.size() - 1)]);
  }

  std::int32_t find(Key key) const {
    const std::int32_t own = slots_[place_of(key)].feature;
    return own == kAbsent && full() ? slots_[place_of(bucket_of(key))].feature : own;
  }

  // Returns whether it was new, and so took that feature.
  bool add(Key key, std::int32_t feature) {
    if (find(key) != kAbsent) return false;
    insert(full() ? bucket_of(key) : key, feature);
    return true;
  }

  // A key that is absent, as it stands.
  void insert(Key key, std::int32_t feature) {
    if (2 * keys_.size() >= slots_.size()) {
      std::vector<Slot> old(2 * slots_.size());
      old.swap(slots_);
      for (const Slot& slot : old) {
        if (slot.feature != kAbsent) slots_[place_of(slot.key)] = slot;
      }
    }
    slots_[place_of(key)] = {key, feature};
    keys_.push_back(key);
  }

 private:
  struct Slot {
    Key key = 0;
    std::int32_t feature = kAbsent;
  };

  bool full() const { return keys_.size() >= room_; }
  Key bucket_of(Key key) const { return scrambled(key) % (room_ / 4 + 1); }

  std::size_t place_of(Key key) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t place = scrambled(key) & mask;
    while (slots_[place].feature != kAbsent && slots_[place].key != key) place = (place + 1) & mask;
    return place;
  }

  std::size_t room_;
  std::vector<Slot> slots_;
  std::vector<Key> keys_;  // in the order of arrival
};

}  // namespace varinorm
