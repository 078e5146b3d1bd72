dpsinter_schema(dpsinter_graph_schema dpsinter_graph)

target_sources(dpsinter_formats PRIVATE
  block_matcher.cpp checkpoint.cpp fold.cpp graph.cpp layout.cpp match_attention.cpp match_model.cpp
  match_network.cpp match_se_a.cpp match_se_atten.cpp match_se_r.cpp match_se_t.cpp
  match_short_range.cpp parse_graph.cpp pattern.cpp read_graph.cpp terms.cpp trace.cpp
  trace_arithmetic.cpp trace_matrices.cpp trace_movement.cpp trace_neighbors.cpp unsupported.cpp
  match_tensor.cpp write_graph.cpp)
target_link_libraries(dpsinter_formats PRIVATE dpsinter_graph_schema)
