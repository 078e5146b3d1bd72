set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/dpsinter_graph.pb.cc ${generated}/dpsinter_graph.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} dpsinter_graph.proto
  DEPENDS dpsinter_graph.proto)
add_library(dpsinter_graph_schema STATIC ${generated}/dpsinter_graph.pb.cc)
target_include_directories(dpsinter_graph_schema SYSTEM PUBLIC ${generated})
target_link_libraries(dpsinter_graph_schema PUBLIC protobuf::libprotobuf)
target_compile_options(dpsinter_graph_schema PRIVATE -w)

target_sources(dpsinter_formats PRIVATE
  block_matcher.cpp checkpoint.cpp fold.cpp graph.cpp layout.cpp match_attention.cpp match_energy.cpp
  match_network.cpp match_se_a.cpp match_se_atten.cpp match_se_r.cpp match_se_t.cpp
  match_short_range.cpp parse_graph.cpp pattern.cpp read_graph.cpp terms.cpp trace.cpp
  trace_arithmetic.cpp trace_matrices.cpp trace_movement.cpp trace_neighbors.cpp unsupported.cpp
  write_graph.cpp)
target_link_libraries(dpsinter_formats PRIVATE dpsinter_graph_schema)
