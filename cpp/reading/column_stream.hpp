// Reads a query's result through Arrow's C stream interface, and turns labels into codes as they
// pass, so that a log's text is never in memory all at once.
#pragma once

#include <limits>
#include <variant>
#include <vector>

#include "reading/dictionary.hpp"

namespace trailmix::reading {

// The structures of https://arrow.apache.org/docs/format/CStreamInterface.html, a stable ABI.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

// Owns one of those structures.
template <class Struct>
struct Owned : Struct {
  Owned() : Struct{} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { reset(); }
  void reset() {
    if (this->release != nullptr) this->release(this);
    this->release = nullptr;
  }
};

inline constexpr std::int64_t kMissing = std::numeric_limits<std::int64_t>::min();

using Column = std::variant<std::vector<Code>, std::vector<std::int64_t>, std::vector<double>>;

class ColumnStream {
 public:
  // Takes `source` over. Its first `n_labels` columns (text or int64) come out as codes, and the
  // others (int64 or float64) as they are. A null is kGap, kMissing or NaN.
  ColumnStream(ArrowArrayStream& source, Index n_labels);

  // The next `rows` rows, or all that are left.
  std::vector<Column> read(Index rows);

  [[nodiscard]] const Dictionary& dictionary(Index column) const;
  [[nodiscard]] bool holds_text(Index column) const { return types_.at(column) == Type::kText; }

 private:
  enum class Type : char { kText = 'U', kInteger = 'l', kReal = 'g' };

  void close();
  void check(int status);
  void append(Index column, Index rows, Column& out);

  Owned<ArrowArrayStream> stream_;
  Owned<ArrowArray> chunk_;
  Index position_ = 0;  // the first unread row of the chunk
  std::vector<Type> types_;
  std::vector<Dictionary> dictionaries_;
};

}  // namespace trailmix::reading
