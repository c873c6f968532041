#include "bindings/arrays.hpp"

namespace trailmix::bindings {

void bind_reading(py::module_& /*module*/) {}

}  // namespace trailmix::bindings
