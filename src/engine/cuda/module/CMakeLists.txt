# The CUDA module. It links the runtime statically and loads cuBLAS, so it opens on any machine.
find_package(CUDAToolkit 12 QUIET)
if(NOT DPSINTER_CUDA OR NOT CUDAToolkit_FOUND)
  return()
endif()

add_library(dpsinter_cuda_runtime OBJECT blas.cpp runtime.cpp)
target_include_directories(dpsinter_cuda_runtime PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(dpsinter_cuda_runtime PUBLIC CUDA::cudart_static)
target_include_directories(dpsinter_cuda_runtime PRIVATE
  $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(dpsinter_cuda_runtime PRIVATE
  DPSINTER_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")

# There the emulation runs the kernels.
if(DPSINTER_SANITIZE)
  return()
endif()

# A toolkit that cannot work with this C++ compiler must not stop the rest of the build.
if(NOT DEFINED CMAKE_CUDA_COMPILER)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.cu "#include <algorithm>\n#include <cmath>\n")
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER} -c probe.cu
    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} RESULT_VARIABLE failed ERROR_VARIABLE cause)
  if(failed)
    message(WARNING "The CUDA back end is left out, because nvcc fails: ${cause}")
    return()
  endif()
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
enable_language(CUDA)
# CMake 3.25.1 knows no flag for it.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)

add_library(dpsinter_cuda MODULE kernels.cu)
target_link_libraries(dpsinter_cuda PRIVATE dpsinter_cuda_runtime)
set_target_properties(dpsinter_cuda PROPERTIES OUTPUT_NAME dpsinter-cuda-${PROJECT_VERSION}
  CUDA_STANDARD 20 CUDA_EXTENSIONS OFF COMPILE_OPTIONS ""
  CUDA_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}" INSTALL_RPATH_USE_LINK_PATH OFF)
# Several kernels each work out whether a term is inside a table, and must agree to the last bit.
# They might not if the compiler fused their multiplications and additions in different ways.
target_compile_options(dpsinter_cuda PRIVATE --fmad=false --expt-relaxed-constexpr -lineinfo
  -Xptxas=--warn-on-spills $<$<BOOL:${DPSINTER_WERROR}>:-Werror=all-warnings -Xptxas=--warning-as-error>)
dpsinter_exports(dpsinter_cuda module.map)
install(TARGETS dpsinter_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
