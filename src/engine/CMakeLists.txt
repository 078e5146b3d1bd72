dpsinter_layer(engine
  SOURCES evaluator.cpp engines.cpp reference/reference_engine.cpp reference/se_a.cpp
  USES core model systems)
