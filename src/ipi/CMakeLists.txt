dpsinter_layer(ipi
  SOURCES client.cpp config.cpp connection.cpp
  USES core model systems engine
  LIBRARIES nlohmann_json::nlohmann_json)
