dpsinter_layer(measure
  SOURCES deviation.cpp errors.cpp probes.cpp timing.cpp
  USES core model systems engine)
