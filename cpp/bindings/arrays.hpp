// NumPy arrays in and out. Only this folder knows pybind11.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/progress.hpp"
#include "runtime/types.hpp"

namespace trailmix::bindings {

namespace py = pybind11;

inline constexpr int kAligned = py::detail::npy_api::NPY_ARRAY_ALIGNED_;

// An array cut from a buffer, as Dask receives them, can start at any byte; it is then copied.
template <class T>
using Array = py::array_t<T, py::array::c_style | kAligned>;

// An argument that the core goes on pointing into, and that therefore must not be a copy.
template <class T>
using Borrowed = py::array_t<T, py::array::c_style>;

template <class T, int Flags>
std::span<const T> view(const py::array_t<T, Flags>& array) {
  require((array.flags() & kAligned) != 0, "the array must be aligned");
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::span<T> mutable_view(Array<T>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::vector<T> copy_of(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// Hands a vector to NumPy with no copy. Without a shape, the array is flat.
template <class Vector>
auto to_array(Vector values, std::vector<py::ssize_t> shape = {}) {
  if (shape.empty()) shape = {std::ssize(values)};
  auto held = std::make_unique<Vector>(std::move(values));
  const py::capsule owner(held.get(), [](void* p) { delete static_cast<Vector*>(p); });
  return Array<typename Vector::value_type>(shape, held.release()->data(), owner);
}

// Runs `work` with the GIL released.
template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release release;
  return work();
}

// For work without the GIL. Whenever it reports, Python handles Ctrl-C and then calls `report`.
inline Progress watch_for_ctrl_c(const Progress::Report& report = {},
                                 double time_limit = std::numeric_limits<double>::infinity()) {
  const auto check_and_report = [report](double share_done, double best) {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (report) report(share_done, best);
  };
  return Progress(check_and_report, time_limit);
}

void bind_counting(py::module_& module);
void bind_priors(py::module_& module);
void bind_fitting(py::module_& module);
void bind_chains(py::module_& module);
void bind_dntm(py::module_& module);
void bind_reading(py::module_& module);

}  // namespace trailmix::bindings
