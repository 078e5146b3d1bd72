dpsinter_schema(dpsinter_export_schema dpsinter_mindir dpsinter_onnx)
dpsinter_layer(program
  SOURCES builder.cpp interpreter.cpp lower.cpp lower_descriptor.cpp lower_fitting.cpp
          lower_network.cpp narrow.cpp program.cpp slots.cpp write_mindir.cpp write_onnx.cpp
  USES core model systems engine
  LIBRARIES Eigen3::Eigen dpsinter_export_schema)
target_compile_definitions(dpsinter_program PRIVATE DPSINTER_VERSION="${PROJECT_VERSION}")
target_compile_options(dpsinter_program PRIVATE $<$<CONFIG:Release>:-O2>)
