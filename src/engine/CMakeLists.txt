set(cuda_sources
  cuda/block_pass.cpp cuda/box.cpp cuda/chunk_pass.cpp cuda/cuda_engine.cpp cuda/curves.cpp
  cuda/frames.cpp cuda/loaded_model.cpp cuda/lone_pass.cpp cuda/net.cpp cuda/self_check.cpp
  cuda/grouping_device.cpp cuda/sweeper.cpp)
dpsinter_layer(engine
  SOURCES
    engines.cpp evaluator.cpp guard_sweeps.cpp overflow.cpp pair_geometry.cpp short_range.cpp
    ewald.cpp long_range_term.cpp values.cpp
    cpu/batch_pass.cpp cpu/cpu_engine.cpp cpu/descriptor.cpp cpu/engine_pass.cpp cpu/fitting_net.cpp
    cpu/force_sums.cpp cpu/kernels.cpp cpu/packed_embedding.cpp cpu/packed_function.cpp
    cpu/packed_model.cpp cpu/packed_table.cpp cpu/packed_weights.cpp cpu/work_plan.cpp
    cpu/novelty_score.cpp cpu/sweeper.cpp
    cpu/blocks/attention.cpp cpu/blocks/attention_layer.cpp cpu/blocks/fixed_features.cpp
    cpu/blocks/dpa4c.cpp cpu/blocks/dpa4c_shape.cpp cpu/blocks/dpa4c_sums.cpp
    cpu/blocks/radial.cpp cpu/blocks/radial_sum.cpp cpu/blocks/three_body.cpp
    ${cuda_sources} cuda/load.cpp
    reference/attention.cpp reference/dpa4c.cpp reference/moments.cpp reference/radial.cpp
    reference/reference_engine.cpp reference/three_body.cpp
  USES core model tables systems
  LIBRARIES hwy::hwy ${CMAKE_DL_LIBS})
set_source_files_properties(cuda/load.cpp PROPERTIES
  COMPILE_DEFINITIONS DPSINTER_VERSION="${PROJECT_VERSION}")
# It includes itself once for each instruction set. Its scalar code works out addresses, which the
# compiler would slow down by moving them in and out of vectors.
set_source_files_properties(cpu/kernels.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-tree-slp-vectorize)
if(DPSINTER_SANITIZE)
  # Its addresses are checked, for this machine's best instruction set. Checking the others, or each
  # inlined vector operation, takes minutes to compile.
  set_source_files_properties(cpu/kernels.cpp PROPERTIES
    COMPILE_DEFINITIONS HWY_COMPILE_ONLY_STATIC=
    COMPILE_OPTIONS "-march=native;-fno-sanitize=undefined;-fno-sanitize-address-use-after-scope")
endif()
# The compiler inlines less in a large file.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_target_properties(dpsinter_engine PROPERTIES UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${cuda_sources} PROPERTIES UNITY_GROUP cuda)
endif()

add_subdirectory(cuda/module)
