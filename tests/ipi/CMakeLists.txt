# The client itself is tested against a real server, in tests/interfaces.
set(example ${PROJECT_SOURCE_DIR}/examples/ipi)
dpsinter_fuzzer(ipi_config SOURCE ../fuzz/ipi_config.cpp
  SEEDS ${example}/client.json ${example}/copper.xyz LIBRARIES dpsinter_ipi)
