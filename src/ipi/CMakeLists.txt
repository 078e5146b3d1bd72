dpsinter_layer(ipi
  SOURCES client.cpp config.cpp connection.cpp motion.cpp
  USES core model systems engine measure tune
  LIBRARIES nlohmann_json::nlohmann_json)
