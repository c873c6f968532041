#include "bindings/arrays.hpp"
#include "runtime/parallel.hpp"
#include "simd/dispatch.hpp"

namespace trailmix::bindings {
void bind_outcomes(py::module_& module);
void bind_next_state(py::module_& module);
}  // namespace trailmix::bindings

PYBIND11_MODULE(_core, module) {
  using namespace trailmix;
  module.def("active_isa", &active_isa_name);
  module.def("available_isas", &available_isas);
  module.def("set_isa", &set_isa);
  module.def("has_openmp", &has_openmp);
  module.def("resolve_threads", &resolve_threads);
  module.def("parallel_seconds", &parallel_seconds);
#ifdef __clang__
  module.attr("compiler") = "clang " __clang_version__;
#else
  module.attr("compiler") = "gcc " __VERSION__;
#endif
  bindings::bind_counting(module);
  bindings::bind_priors(module);
  bindings::bind_fitting(module);
  bindings::bind_chains(module);
  bindings::bind_outcomes(module);
  bindings::bind_next_state(module);
  bindings::bind_dntm(module);
  bindings::bind_reading(module);
}
