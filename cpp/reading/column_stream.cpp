#include "reading/column_stream.hpp"

#include <algorithm>

namespace trailmix::reading {
namespace {

// Appends value(row) for `rows` rows from `first`, or `missing` where the row is null.
template <class T, class Value>
void append_rows(const ArrowArray& array, Index first, Index rows, Column& column, T missing,
                 const Value& value) {
  auto& out = std::get<std::vector<T>>(column);
  const auto* valid = static_cast<const std::uint8_t*>(array.buffers[0]);
  for (Index row = first; row < first + rows; ++row) {
    const bool present = valid == nullptr || ((valid[row / 8] >> (row % 8)) & 1) != 0;
    out.push_back(present ? value(row) : missing);
  }
}

}  // namespace

ColumnStream::ColumnStream(ArrowArrayStream& source, Index n_labels) {
  require(source.release != nullptr, "the stream has been read already");
  static_cast<ArrowArrayStream&>(stream_) = source;
  source.release = nullptr;
  Owned<ArrowSchema> schema;
  check(stream_.get_schema(&stream_, &schema));
  require(std::string_view(schema.format) == "+s", "the stream must hold a table");
  require(n_labels >= 0 && n_labels <= schema.n_children, "n_labels must count columns");
  for (Index c = 0; c < schema.n_children; ++c) {
    const std::string_view format = schema.children[c]->format;
    require(schema.children[c]->dictionary == nullptr &&
                (format == "l" || format == (c < n_labels ? "U" : "g")),
            "labels must be large strings or int64, and other columns int64 or float64");
    types_.push_back(static_cast<Type>(format[0]));
  }
  dictionaries_.resize(n_labels);
}

void ColumnStream::check(int status) {
  if (status == 0) return;
  const char* reason = stream_.get_last_error(&stream_);
  // The reason may quote a damaged line, and Python takes only valid text.
  std::string message = reason == nullptr ? "the stream failed" : reason;
  std::ranges::replace_if(message, [](char c) { return (c & 0x80) != 0; }, '?');
  close();
  throw std::runtime_error(message);
}

void ColumnStream::close() {
  chunk_.reset();
  stream_.reset();
}

const Dictionary& ColumnStream::dictionary(Index column) const {
  require(column >= 0 && column < std::ssize(dictionaries_), "that column holds no labels");
  return dictionaries_[column];
}

std::vector<Column> ColumnStream::read(Index rows) {
  constexpr Index kMostRows = Index{1} << 24;
  require(rows > 0 && rows <= kMostRows, "rows must be from 1 to 2^24");
  std::vector<Column> columns(types_.size());
  for (std::size_t c = 0; c < columns.size(); ++c) {
    if (types_[c] == Type::kReal) {
      columns[c] = std::vector<double>();
    } else if (c >= dictionaries_.size()) {
      columns[c] = std::vector<std::int64_t>();
    }
    std::visit([&](auto& values) { values.reserve(rows); }, columns[c]);
  }
  while (rows > 0 && stream_.release != nullptr) {
    if (chunk_.release == nullptr || position_ == chunk_.length) {
      chunk_.reset();
      position_ = 0;
      check(stream_.get_next(&stream_, &chunk_));
      if (chunk_.release == nullptr) close();
      continue;
    }
    const Index taken = std::min(rows, chunk_.length - position_);
    for (Index c = 0; c < std::ssize(columns); ++c) append(c, taken, columns[c]);
    position_ += taken;
    rows -= taken;
  }
  return columns;
}

void ColumnStream::append(Index column, Index rows, Column& out) {
  const ArrowArray& array = *chunk_.children[column];
  const Index first = chunk_.offset + array.offset + position_;
  const auto* integers = static_cast<const std::int64_t*>(array.buffers[1]);
  if (types_[column] == Type::kText) {
    const auto* text = static_cast<const char*>(array.buffers[2]);
    append_rows(array, first, rows, out, kGap, [&](Index row) {
      return cell_code(dictionaries_[column], {text + integers[row], text + integers[row + 1]});
    });
  } else if (types_[column] == Type::kReal) {
    const auto* reals = static_cast<const double*>(array.buffers[1]);
    append_rows(array, first, rows, out, std::numeric_limits<double>::quiet_NaN(),
                [&](Index row) { return reals[row]; });
  } else if (column < std::ssize(dictionaries_)) {
    append_rows(array, first, rows, out, kGap,
                [&](Index row) { return dictionaries_[column].code(integers[row]); });
  } else {
    append_rows(array, first, rows, out, kMissing, [&](Index row) { return integers[row]; });
  }
}

}  // namespace trailmix::reading
