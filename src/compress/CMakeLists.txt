dpsinter_layer(compress
  SOURCES algorithm.cpp cast.cpp comparison.cpp tabulate.cpp
  USES core model tables systems engine measure
  LIBRARIES nlohmann_json::nlohmann_json)
