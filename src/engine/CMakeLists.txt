dpsinter_layer(engine
  SOURCES
    engines.cpp evaluator.cpp
    cpu/cpu_engine.cpp cpu/fitting_net.cpp cpu/kernels.cpp cpu/packed_embedding.cpp
    cpu/packed_table.cpp cpu/pair_list.cpp cpu/radial_sum.cpp cpu/se_a.cpp cpu/site_sums.cpp
    reference/reference_engine.cpp reference/se_a.cpp
  USES core model tables systems
  LIBRARIES hwy::hwy)
# It includes itself once for each instruction set.
set_source_files_properties(cpu/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(DPSINTER_SANITIZE)
  # Its addresses are checked. Checking each inlined vector operation too takes minutes to compile.
  set_source_files_properties(cpu/kernels.cpp PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=undefined;-fno-sanitize-address-use-after-scope")
endif()
