dpsinter_layer(measure
  SOURCES deviation.cpp distances.cpp dynamics.cpp errors.cpp errors_json.cpp matching.cpp
          probes.cpp sampling.cpp squeeze.cpp subsets.cpp timing.cpp
  USES core model systems engine
  LIBRARIES nlohmann_json::nlohmann_json)
