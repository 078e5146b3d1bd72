dpsinter_layer(tune
  SOURCES journal.cpp ledger.cpp ranks.cpp reduction.cpp report.cpp sample.cpp sample_store.cpp
          sampler.cpp saved_model.cpp tally.cpp tuner.cpp work.cpp
  USES core model tables systems formats engine measure train compress
  LIBRARIES Eigen3::Eigen nlohmann_json::nlohmann_json)
# The time goes in other layers.
target_compile_options(dpsinter_tune PRIVATE $<$<CONFIG:Release>:-O1>)
