// Run-time choice of instruction set.
//
// CMake compiles each *_kernel.cpp once per instruction set, with TRAILMIX_ISA naming the namespace
// that holds its code. A kernel file must not call inline or template functions from outside that
// namespace (the standard library's included) unless they are always inlined: the linker keeps one
// copy of each, and an AVX-512 copy would crash older CPUs. So kernels take pointers and sizes, and
// their callers own memory and threads.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace trailmix {

enum class Isa : std::uint8_t { baseline, avx2, avx512 };

Isa active_isa();
std::string active_isa_name();

// What this CPU can run, narrowest first.
std::vector<std::string> available_isas();

// Throws std::invalid_argument unless `name` is available.
void set_isa(const std::string& name);

// Declares `const Table& name()`, which gives the active instruction set's table of function
// pointers. The kernel file defines `const Table name` in namespace TRAILMIX_ISA, inside the
// namespace where this macro stands.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TRAILMIX_DECLARE_IN(isa, Table, name) \
  namespace isa {                             \
  extern const Table name;                    \
  }
#ifdef __x86_64__
#define TRAILMIX_KERNELS(Table, name)                               \
  TRAILMIX_DECLARE_IN(baseline, Table, name)                        \
  TRAILMIX_DECLARE_IN(avx2, Table, name)                            \
  TRAILMIX_DECLARE_IN(avx512, Table, name)                          \
  inline const Table& name() {                                      \
    if (active_isa() == Isa::avx512) return avx512::name;           \
    return active_isa() == Isa::avx2 ? avx2::name : baseline::name; \
  }
#else
#define TRAILMIX_KERNELS(Table, name)        \
  TRAILMIX_DECLARE_IN(baseline, Table, name) \
  inline const Table& name() { return baseline::name; }
#endif
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace trailmix
