// From sequences to counts, and the keys that name what is counted.
#include "chains/counting.hpp"

#include "bindings/tables.hpp"
#include "chains/cells.hpp"
#include "runtime/parallel.hpp"

namespace trailmix::bindings {
namespace {

using namespace chains;

// Python sees a key as a row of symbols, oldest first. A state's symbol is its code, and the
// markers are negative.
Array<Key> encode(const StateSpace& space, const Array<Code>& symbols) {
  require(symbols.ndim() == 2 && symbols.shape(1) <= space.memory + 1,
          "a key has too many symbols");
  require_range(view(symbols), kOther - kFirstState, space.n_states, "there is no such symbol");
  const Index width = symbols.shape(1);
  Array<Key> keys(symbols.shape(0));
  const Code* symbol = symbols.data();
  for (Key& key : mutable_view(keys)) {
    key = 0;
    for (Index j = 0; j < width; ++j) key = space.cell(key, *symbol++);
  }
  return keys;
}

Array<Code> decode(const StateSpace& space, const Array<Key>& keys) {
  const Index width = space.memory + 1;
  Array<Code> symbols({Index{keys.size()}, width});
  Code* row = symbols.mutable_data();
  for (Key key : view(keys)) {
    for (Index j = width - 1; j >= 0; --j, key = space.context_of(key))
      row[j] = space.state_of(key);
    row += width;
  }
  return symbols;
}

Units make_units(const Borrowed<Code>& codes, const Borrowed<Index>& offsets, Code n_states,
                 const Borrowed<Index>& runs, const Borrowed<std::int16_t>& bands,
                 const Borrowed<std::int8_t>& waits) {
  return {{{view(codes), view(offsets), n_states}, view(bands), view(waits)}, view(runs)};
}

// Each cell's band: -1 without one, and the number of bands for a wait.
Array<Code> bands_of(const StateSpace& space, const Array<Key>& keys) {
  Array<Code> bands(keys.size());
  std::ranges::transform(view(keys), bands.mutable_data(),
                         [&](Key key) { return space.band_of(space.context_of(key)); });
  return bands;
}

Array<Key> in_band(const StateSpace& space, const Array<Key>& contexts, Code band) {
  require(band >= -1 && band < space.timing.n_bands, "there is no such band");
  Array<Key> keys(contexts.size());
  std::ranges::transform(view(contexts), keys.mutable_data(),
                         [&](Key context) { return space.predicting(context, band); });
  return keys;
}

// The context of each row among these cells.
Array<Key> contexts_of(const StateSpace& space, const Array<Key>& keys) {
  std::vector<Key> contexts;
  for (const Key key : view(keys)) {
    if (space.is_other(key)) contexts.push_back(space.context_of(key));
  }
  return to_array(std::move(contexts));
}

Array<Key> find_cells(const StateSpace& space, const Units& units, const Array<double>& weights,
                      int n_threads) {
  return to_array(without_gil(
      [&] { return observed_cells(space, units, view(weights), resolve_threads(n_threads)); }));
}

Array<double> add_up(const StateSpace& space, const Units& units, const Array<Key>& keys,
                     const Array<double>& values) {
  require(values.ndim() == 2, "values must be a matrix");
  const auto width = static_cast<int>(values.shape(1));
  auto sums = without_gil([&] {
    return sum_by_cell(space, units.sequences, KeyIndex(space, view(keys)), view(values), width);
  });
  return to_array(std::move(sums), {keys.size(), width});
}

Array<double> deal_out(const StateSpace& space, const Units& units, const Array<Index>& copies,
                       int n_folds, std::uint64_t seed, int n_threads) {
  auto dealt = without_gil(
      [&] { return deal(space, units, view(copies), n_folds, seed, resolve_threads(n_threads)); });
  return to_array(std::move(dealt), {units.size(), n_folds});
}

Counts count_units(const Cells& cells, const Units& units, const Array<double>& weights,
                   const Array<double>& covariates, int n_threads) {
  require(covariates.ndim() == 2, "covariates must be a matrix");
  const auto n_covariates = static_cast<Code>(covariates.shape(1));
  return without_gil([&] {
    return count(cells.space(), units, view(weights), cells.index(), view(covariates), n_covariates,
                 resolve_threads(n_threads));
  });
}

py::tuple expect(const Data& data, const TableArrays& parameters, int n_threads) {
  Table logs = to_table(parameters, data.n_features());
  Table statistics(logs.shape());
  const double log_likelihood = without_gil([&] {
    Data::Scratch scratch;
    return data.expect(logs, statistics, scratch, resolve_threads(n_threads));
  });
  logs = {};
  return py::make_tuple(log_likelihood, to_arrays(statistics));
}

// Data whose E-step is a Python function, from log-parameters to (log-likelihood, statistics).
class RemoteData : public Data {
 public:
  RemoteData(py::function expect, const TableArrays& totals, Index cost)
      : expect_(std::move(expect)), totals_(to_table(totals)), cost_(cost) {
    require(cost > 0 && cost < Index{1} << 40, "the cost is out of range");
  }

  double expect(const Table& logs, Table& statistics, Scratch& /*scratch*/,
                int /*n_threads*/) const override {
    const py::gil_scoped_acquire gil;
    const auto [log_likelihood, sums] =
        expect_(to_arrays(logs)).cast<std::pair<double, TableArrays>>();
    statistics = to_table(sums, logs.shape());
    return log_likelihood;
  }
  [[nodiscard]] const Table& totals() const override { return totals_; }
  [[nodiscard]] Index cost() const override { return cost_; }

 private:
  py::function expect_;
  Table totals_;
  Index cost_;
};

}  // namespace

void bind_counting(py::module_& module) {
  using py::arg;
  module.attr("LOG_ZERO") = kLogZero;
  module.attr("NO_SYMBOL") = kOther - kFirstState;
  module.attr("START") = kStart - kFirstState;
  py::class_<Timing>(module, "Timing")
      .def(py::init<Code, Index, Code>(), arg("n_bands"), arg("steps_per_band"),
           arg("n_wait_bins"));
  py::class_<StateSpace>(module, "StateSpace")
      .def(py::init<Code, int, bool, Timing>(), arg("n_states"), arg("order"), arg("end_state"),
           arg("timing") = Timing{})
      .def_static("highest_order", &StateSpace::highest_order)
      .def_static("most_wait_bins", &StateSpace::most_wait_bins)
      .def("bands", &bands_of)
      .def("in_band", &in_band)
      .def("contexts", &contexts_of)
      .def("encode", &encode)
      .def("decode", &decode)
      .def("observed_cells", &find_cells)
      .def("sum_by_cell", &add_up)
      .def("deal", &deal_out)
      .def("count_unscored", [](const StateSpace& space, const Units& units) {
        return count_unscored(space, units.sequences);
      });
  py::class_<Units>(module, "Units")
      .def(py::init(&make_units), arg("codes").noconvert(), arg("offsets").noconvert(),
           arg("n_states"), arg("runs").noconvert(), arg("bands").noconvert(),
           arg("waits").noconvert(), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
           py::keep_alive<1, 5>(), py::keep_alive<1, 6>(), py::keep_alive<1, 7>());
  py::classh<Cells>(module, "Cells")
      .def(py::init([](const StateSpace& space, const Array<Key>& keys) {
        return Cells::in_rows(space, copy_of(keys));
      }))
      .def("__len__", &Cells::size)
      .def_property_readonly("keys", [](const Cells& cells) { return to_array(cells.keys()); })
      .def_property_readonly("n_parameters", &Cells::n_parameters);

  py::classh<Data>(module, "Data")
      .def("expect", &expect)
      .def_property_readonly("totals", [](const Data& data) { return to_arrays(data.totals()); })
      .def_property_readonly("cost", &Data::cost);
  py::classh<Counts, Data>(module, "Counts")
      .def(py::init(&count_units), arg("cells"), arg("units"), arg("weights"), arg("covariates"),
           arg("n_threads"));
  py::classh<RemoteData, Data>(module, "RemoteData")
      .def(py::init<py::function, const TableArrays&, Index>(), arg("expect"), arg("totals"),
           arg("cost"));
}

}  // namespace trailmix::bindings
