dpsinter_layer(measure
  SOURCES deviation.cpp distances.cpp dynamics.cpp errors.cpp errors_json.cpp matching.cpp
          probes.cpp squeeze.cpp timing.cpp
  USES core model systems engine
  LIBRARIES nlohmann_json::nlohmann_json)
