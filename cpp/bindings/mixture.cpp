#include "bindings/arrays.hpp"

namespace trailmix::bindings {

void bind_mixture(py::module_& /*module*/) {}

}  // namespace trailmix::bindings
