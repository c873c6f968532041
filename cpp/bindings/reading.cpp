#include "bindings/arrays.hpp"
#include "places/stays.hpp"
#include "reading/column_stream.hpp"
#include "reading/lines.hpp"
#include "reading/slots.hpp"

namespace trailmix::bindings {
namespace {

using reading::ColumnStream;
using reading::Time;

template <class... Vectors>
py::tuple to_arrays(Vectors&... vectors) {
  return py::make_tuple(to_array(std::move(vectors))...);
}

py::list keys(const reading::Dictionary& dictionary, Code first, bool as_text) {
  require(first >= 0, "the first code must not be negative");
  py::list labels;
  for (Code code = first; code < dictionary.size(); ++code) {
    if (as_text) {
      labels.append(py::str(dictionary[code]));
    } else {
      labels.append(dictionary.integer(code));
    }
  }
  return labels;
}

// The producer's threads may need the GIL, so every call into the stream lets go of it.
void bind_column_stream(py::module_& module) {
  py::class_<ColumnStream>(module, "ColumnStream", py::release_gil_before_calling_cpp_dtor())
      .def(py::init([](const py::capsule& capsule, Index n_labels) {
        const char* name = capsule.name();
        require(name != nullptr && std::string_view(name) == "arrow_array_stream",
                "the capsule must hold an Arrow stream");
        auto& source = *capsule.get_pointer<reading::ArrowArrayStream>();
        return without_gil([&] { return std::make_unique<ColumnStream>(source, n_labels); });
      }))
      .def("read",
           [](ColumnStream& stream, Index rows) {
             py::list arrays;
             for (auto& column : without_gil([&] { return stream.read(rows); })) {
               std::visit([&](auto& values) { arrays.append(to_array(std::move(values))); },
                          column);
             }
             return arrays;
           })
      .def("labels", [](const ColumnStream& stream, Index column, Code first) {
        const auto& dictionary = stream.dictionary(column);
        return keys(dictionary, first, stream.holds_text(column));
      });
}

py::tuple split_lines(const std::string_view text, const std::string_view separator) {
  auto lines = without_gil([&] { return reading::split_lines(text, separator); });
  return py::make_tuple(to_array(std::move(lines.codes)), to_array(std::move(lines.offsets)),
                        keys(lines.labels, 0, true));
}

py::tuple number_pairs(const Array<Code>& first, const Array<Code>& second) {
  auto pairs = without_gil([&] { return reading::number_pairs(view(first), view(second)); });
  return to_arrays(pairs.codes, pairs.first_rows);
}

py::tuple order_rows(const Array<Code>& groups, Code n_groups, const Array<Time>& times) {
  auto order =
      without_gil([&] { return reading::order_rows(view(groups), n_groups, view(times)); });
  return to_arrays(order.rows, order.offsets);
}

py::array count_steps(const Array<Code>& files, Code n_files, const Array<Code>& users,
                      const Array<Code>& sessions, const Array<Time>& times, Time least_time) {
  const reading::LogRows log{view(files), view(users), view(sessions), view(times)};
  return to_array(without_gil([&] { return reading::count_steps(log, n_files, least_time); }));
}

// The views are of Python's strings, so the GIL stays held.
py::array order_labels(const std::vector<std::string_view>& labels) {
  return to_array(reading::order_labels(labels));
}

py::tuple resolve_overlaps(const Array<Index>& offsets, const Array<Time>& starts,
                           const Array<Time>& ends) {
  auto pieces = without_gil(
      [&] { return reading::resolve_overlaps({view(offsets), view(starts), view(ends)}); });
  return to_arrays(pieces.rows, pieces.starts, pieces.ends);
}

Index count_days(const Array<Index>& offsets, const Array<Time>& starts, const Array<Time>& ends,
                 Time day_length) {
  return reading::count_days({view(offsets), view(starts), view(ends)}, day_length);
}

py::tuple fill_slots(const Array<Index>& offsets, const Array<Time>& starts,
                     const Array<Time>& ends, const Array<Code>& states, Code n_states,
                     Time slot_length, Index slots_per_day) {
  auto days = without_gil([&] {
    return reading::fill_slots({view(offsets), view(starts), view(ends)}, view(states), n_states,
                               slot_length, slots_per_day);
  });
  return to_arrays(days.codes, days.numbers, days.first_rows, days.last_rows);
}

py::tuple find_stays(const Array<Index>& offsets, const Array<Time>& times,
                     const Array<double>& latitudes, const Array<double>& longitudes, double radius,
                     Time min_duration, Time max_gap) {
  auto stays = without_gil([&] {
    return places::find_stays({view(offsets), view(times), view(latitudes), view(longitudes)},
                              {radius, min_duration, max_gap});
  });
  return to_arrays(stays.first_fixes, stays.last_fixes, stays.places, stays.latitudes,
                   stays.longitudes);
}

}  // namespace

void bind_reading(py::module_& module) {
  bind_column_stream(module);
  module.def("split_lines", &split_lines);
  module.def("number_pairs", &number_pairs);
  module.def("order_rows", &order_rows);
  module.def("count_steps", &count_steps);
  module.def("order_labels", &order_labels);
  module.def("resolve_overlaps", &resolve_overlaps);
  module.def("count_days", &count_days);
  module.def("fill_slots", &fill_slots);
  module.def("find_stays", &find_stays);
}

}  // namespace trailmix::bindings
