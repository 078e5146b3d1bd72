dpsinter_layer(measure
  SOURCES conditions.cpp crystal.cpp deviation.cpp distances.cpp dynamics.cpp edits.cpp errors.cpp
          errors_json.cpp matching.cpp probes.cpp sampling.cpp squeeze.cpp subsets.cpp timing.cpp
          value_labels.cpp
  USES core model systems engine
  LIBRARIES Eigen3::Eigen nlohmann_json::nlohmann_json)
