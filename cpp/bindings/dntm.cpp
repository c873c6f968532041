#include "bindings/arrays.hpp"

namespace trailmix::bindings {

void bind_dntm(py::module_& /*module*/) {}

}  // namespace trailmix::bindings
