cmake_minimum_required(VERSION 3.21)
project(trailmix LANGUAGES CXX)

option(TRAILMIX_OPENMP "Use threads where the compiler has OpenMP" ON)
option(TRAILMIX_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move code from one instruction set's object into another's.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "trailmix needs GCC or Clang vector extensions. On Windows, use clang-cl.")
endif()

find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# clang-cl takes GCC-style flags behind a prefix.
function(gcc_style_options target)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND "/clang:")
  endif()
  target_compile_options(${target} PRIVATE ${ARGN})
endfunction()

set(warnings -Wall -Wextra -Wconversion -Wno-sign-conversion -Wshadow)
include_directories(cpp)
if(TRAILMIX_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1 -O1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS) # indices of spans and vectors
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB sources CONFIGURE_DEPENDS cpp/*/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS cpp/*/*_kernel.cpp)
list(REMOVE_ITEM sources ${kernels})
# NO_EXTRAS keeps the symbols, for profilers and for tests/test_build.py.
pybind11_add_module(_core NO_EXTRAS ${sources})
gcc_style_options(_core ${warnings})

# A folder is compiled as one file, in less than half the time. So the private names of its files
# must differ. The DNTM's bindings stand apart, since they use the same public names as the chains'.
option(TRAILMIX_UNITY "Compile each folder as one file" ON)
set_target_properties(_core PROPERTIES UNITY_BUILD ${TRAILMIX_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_source_files_properties(cpp/bindings/dntm.cpp PROPERTIES UNITY_GROUP dntm_bindings)

# Every *_kernel.cpp is compiled once per instruction set; see cpp/simd/dispatch.hpp.
function(add_kernels isa)
  add_library(kernels_${isa} OBJECT ${kernels})
  target_compile_definitions(kernels_${isa} PRIVATE TRAILMIX_ISA=${isa})
  gcc_style_options(kernels_${isa} ${warnings} -ffp-contract=fast -fno-math-errno ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${isa})
endfunction()

add_kernels(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TRAILMIX_X86)
if(TRAILMIX_X86)
  add_kernels(avx2 -mavx2 -mfma -mbmi -mbmi2)
  add_kernels(avx512 -mavx2 -mfma -mbmi -mbmi2 -mavx512f -mavx512dq -mavx512bw -mavx512vl)
endif()

if(TRAILMIX_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(_core PRIVATE OpenMP::OpenMP_CXX)
  endif()
endif()

install(TARGETS _core DESTINATION trailmix)
