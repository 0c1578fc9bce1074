cmake_minimum_required(VERSION 3.25)
project(varinorm LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

set(VARINORM_LEVELS all CACHE STRING "all, native, or a list of baseline, v3 and v4")
set(VARINORM_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")
option(VARINORM_WERROR "Treat warnings as errors" OFF)

set(levels ${VARINORM_LEVELS})
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(levels baseline)
elseif(levels STREQUAL all)
  set(levels baseline v3 v4)
elseif(levels STREQUAL native)
  try_run(ran compiled SOURCE_FROM_CONTENT level.cpp "
    #include <cstdio>
    #include \"${PROJECT_SOURCE_DIR}/cpp/bindings/cpu_level.h\"
    int main() { std::fputs(highest_cpu_level(), stdout); }" RUN_OUTPUT_VARIABLE levels)
endif()

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_compile_options(-Wall -Wextra -fno-math-errno $<$<BOOL:${VARINORM_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC raises these inside Eigen and its own AVX-512 headers, after inlining.
  add_compile_options(-Wno-maybe-uninitialized -Wno-uninitialized -Wno-array-bounds)
  # Raised by any template over a vector register's type.
  add_compile_options(-Wno-ignored-attributes)
else()
  # Some conditions are joined by & and |, so that they take no branch.
  add_compile_options(-Wno-bitwise-instead-of-logical)
endif()
# Eight doubles are a cache line at every level, and must not straddle two.
add_compile_definitions(EIGEN_MAX_ALIGN_BYTES=64)
if(VARINORM_SANITIZE)
  add_compile_options(-fsanitize=${VARINORM_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -UNDEBUG)
  add_link_options(-fsanitize=${VARINORM_SANITIZE})
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/varinorm/*.cpp cpp/bindings/*.cpp)
list(FILTER sources EXCLUDE REGEX "/probe\\.cpp$")

# With CMAKE_UNITY_BUILD, as under pip, each folder compiles as one unit, and pays once for the
# templates of Eigen and pybind11. So names in a folder's unnamed namespaces must differ.
foreach(source IN LISTS sources)
  string(REGEX MATCH "([^/]+)/[^/]+$" ignored "${source}")
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1})
endforeach()

# Levels share no object file: mixing their inline functions would crash an older CPU.
foreach(level IN LISTS levels)
  set(target _${level})
  pybind11_add_module(${target} MODULE NO_EXTRAS ${sources})
  target_include_directories(${target} PRIVATE cpp)
  target_include_directories(${target} SYSTEM PRIVATE cpp/third_party/eigen)
  target_compile_definitions(${target} PRIVATE VARINORM_MODULE=${target})
  target_precompile_headers(${target} PRIVATE <Eigen/Core> <map> <memory> <optional> <sstream>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  if(NOT level STREQUAL baseline)
    target_compile_options(${target} PRIVATE -march=x86-64-${level})
  endif()
  install(TARGETS ${target} DESTINATION varinorm/_core)
endforeach()

Python_add_library(_probe MODULE WITH_SOABI cpp/bindings/probe.cpp)
install(TARGETS _probe DESTINATION varinorm/_core)
