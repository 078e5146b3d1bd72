find_package(Boost REQUIRED COMPONENTS context)

# It has the real module's name, in a folder that is never installed.
add_library(cuda_emulation SHARED emulation/module.cpp emulation/threads.cpp)
target_include_directories(cuda_emulation PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cuda_emulation PRIVATE Boost::context fmt::fmt)
target_compile_options(cuda_emulation PRIVATE -ffp-contract=off $<$<BOOL:${DPSINTER_SANITIZE}>:-O1>)
set_target_properties(cuda_emulation PROPERTIES OUTPUT_NAME dpsinter-cuda-${PROJECT_VERSION}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/emulation)

# The commands, LAMMPS and MPI are tested in tests/interfaces.
dpsinter_test(cuda
  SOURCES device.cpp engine_test.cpp learner_test.cpp search_test.cpp
  LIBRARIES test_models dpsinter_compress ${CMAKE_DL_LIBS})
target_compile_definitions(test_cuda PRIVATE DPSINTER_EMULATION="$<TARGET_FILE:cuda_emulation>")
add_dependencies(test_cuda cuda_emulation)
