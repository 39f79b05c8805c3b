cmake_minimum_required(VERSION 3.22)
project(pg_gpu LANGUAGES CXX)

option(PG_GPU_TESTS "Check assertions, and build the unit tests and the operator benchmarks" OFF)
option(PG_GPU_WERROR "Treat compiler warnings as errors" OFF)
set(PG_GPU_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow>")
if(PG_GPU_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>")
endif()
if(NOT PG_GPU_TESTS)
  add_compile_definitions(NDEBUG)
endif()
if(PG_GPU_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")  # It compiles for longer than it runs.
  # But for the solver's search, which would then take minutes.
  set_source_files_properties(src/solver/branching.cpp src/solver/scores.cpp src/solver/search.cpp
                              PROPERTIES COMPILE_OPTIONS -O2)
  add_compile_options(-fsanitize=${PG_GPU_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${PG_GPU_SANITIZE})
endif()
include_directories(src cuda ${PROJECT_BINARY_DIR})

# All that the extension links: it needs no library at run time.
file(GLOB shared_sources CONFIGURE_DEPENDS src/column/*.cpp src/protocol/*.cpp src/cost/*.cpp
                                           src/solver/*.cpp src/machine/*.cpp)
add_library(pg_gpu_shared STATIC ${shared_sources})
find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(pg_gpu_shared PRIVATE Eigen3::Eigen)
set_source_files_properties(src/column/packed.cpp PROPERTIES COMPILE_OPTIONS -O3)  # For vectors.

find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)

include(src/kernels/prelude.cmake)
write_prelude(host host/sinks host/run)
set(cuda_headers shape sinks stretch run)
list(TRANSFORM cuda_headers PREPEND ../../cuda/kernels/)
write_prelude(cuda ${cuda_headers})

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/codegen/*.cpp src/device/*.cpp src/engine/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(pg_gpu_core STATIC ${core_sources})
set_source_files_properties(src/device/combination.cpp PROPERTIES COMPILE_OPTIONS
                            "-O3;$<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mtune=icelake-server>")  # For gathers.
# As for the host's compiled kernels; see device/host_compiler.cpp.
set_source_files_properties(src/device/host_interpreter.cpp PROPERTIES COMPILE_OPTIONS
                            "-O3;-fopenmp-simd;-fwrapv;-ffp-contract=off;-fno-math-errno")
target_link_libraries(pg_gpu_core PUBLIC pg_gpu_shared fmt::fmt TBB::tbb Threads::Threads
                                         ${CMAKE_DL_LIBS})

add_executable(pg_gpu_engine src/engine/server/main.cpp)
target_link_libraries(pg_gpu_engine PRIVATE pg_gpu_core)

# NVIDIA's packages do not put nvcc on the PATH.
if(NOT DEFINED ENV{CUDA_PATH})
  set(ENV{CUDA_PATH} /usr/local/cuda)
endif()
include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  # Generated kernels are compiled for the GPU at hand; this is for the few that are not. Each family
  # that the toolkit knows gets machine code, since a driver translates only the PTX of toolkits no
  # newer than itself.
  set(families 80 90 100 120)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    list(APPEND families 87 101 110)  # Jetson's run no code but their own.
  endif()
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_gpus)
  set(architectures 75)
  foreach(family ${families})
    if(known_gpus MATCHES "sm_${family}\n")
      list(APPEND architectures ${family}-real)
    endif()
  endforeach()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "GPUs to compile for")
  set(CMAKE_CUDA_FLAGS_RELEASE "-O2")
  enable_language(CUDA)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)  # CMake before 3.25.2 does not know it.
  find_package(CUDAToolkit 12 REQUIRED)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp cuda/*.cu)
  list(FILTER cuda_sources EXCLUDE REGEX "/compiler\\.cpp$")
  # Its dispatch is a jump table only on request.
  set_source_files_properties(cuda/interpreter.cu PROPERTIES COMPILE_OPTIONS
      "--fmad=false;$<$<VERSION_GREATER_EQUAL:${CMAKE_CUDA_COMPILER_VERSION},12.4>:--jump-table-density=20>")
  add_library(pg_gpu_cuda MODULE ${cuda_sources} src/device/draft.cpp src/device/files.cpp
                                 src/device/limits.cpp src/device/memory.cpp src/device/program.cpp)
  set_target_properties(pg_gpu_cuda PROPERTIES PREFIX "")
  target_link_libraries(pg_gpu_cuda PRIVATE pg_gpu_shared CUDA::cudart_static CUDA::cuda_driver)
  add_executable(pg_gpu_nvrtc cuda/nvrtc/main.cpp cuda/compiler.cpp src/device/files.cpp)
  target_link_libraries(pg_gpu_nvrtc PRIVATE CUDA::nvrtc)
  add_dependencies(pg_gpu_cuda pg_gpu_nvrtc)
  if(PG_GPU_WERROR)
    target_compile_options(pg_gpu_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
  endif()
else()
  message(NOTICE "No CUDA toolkit (nvcc) was found: pg_gpu will have the host device only.")
endif()

if(PG_GPU_TESTS)
  find_package(GTest REQUIRED)
  find_package(benchmark REQUIRED)
  file(GLOB support_sources CONFIGURE_DEPENDS test/support/*.cpp)
  add_library(pg_gpu_test_support STATIC ${support_sources})
  target_include_directories(pg_gpu_test_support PUBLIC test)
  target_link_libraries(pg_gpu_test_support PUBLIC pg_gpu_core)

  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS test/*_test.cpp)
  add_executable(pg_gpu_tests ${test_sources})
  target_link_libraries(pg_gpu_tests PRIVATE pg_gpu_test_support GTest::gmock GTest::gtest_main)
  target_compile_options(pg_gpu_tests PRIVATE -O0)  # They compile for longer than they run.

  file(GLOB bench_sources CONFIGURE_DEPENDS bench/operators/*.cpp)
  add_executable(pg_gpu_bench ${bench_sources})
  target_link_libraries(pg_gpu_bench PRIVATE pg_gpu_test_support benchmark::benchmark_main)

  if(CMAKE_CUDA_COMPILER)
    # With NVRTC, the tests compile every kernel for a GPU too, whether or not there is one.
    target_sources(pg_gpu_test_support PRIVATE cuda/compiler.cpp)
    target_compile_definitions(pg_gpu_test_support PRIVATE PG_GPU_HAS_NVRTC)
    target_link_libraries(pg_gpu_test_support PRIVATE CUDA::nvrtc)
  endif()
endif()
