dpsinter_layer(compress
  SOURCES algorithm.cpp cast.cpp comparison.cpp compress_file.cpp keep_elements.cpp report.cpp
          tabulate.cpp
  USES core model tables systems formats engine measure
  LIBRARIES nlohmann_json::nlohmann_json)
