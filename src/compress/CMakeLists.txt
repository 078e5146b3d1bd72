dpsinter_layer(compress
  SOURCES algorithm.cpp calibration.cpp channels.cpp comparison.cpp driver.cpp guard_fitter.cpp halves.cpp
          inputs.cpp linear.cpp make_model.cpp narrowing.cpp neurons.cpp options.cpp outputs.cpp plan.cpp
          private_paths.cpp retrain.cpp ruin.cpp run_plan.cpp spreads.cpp training_recipe.cpp
          algorithms/cast.cpp algorithms/distil.cpp algorithms/gradual_prune.cpp
          algorithms/half.cpp algorithms/keep_elements.cpp algorithms/low_rank.cpp
          algorithms/prune.cpp algorithms/quantize.cpp algorithms/quantize_aware.cpp
          algorithms/radial_rank.cpp algorithms/refit_bias.cpp algorithms/separate_nets.cpp algorithms/tabulate.cpp
          search/checks.cpp search/dimer_check.cpp search/drift_check.cpp search/error_check.cpp
          search/evidence.cpp search/findings.cpp search/frames.cpp search/parts.cpp
          search/reductions.cpp search/search.cpp search/students.cpp search/trials.cpp
          search/condition_check.cpp search/ladders.cpp search/long_runs.cpp
          search/makeup.cpp search/unusual.cpp search/verify.cpp
          search/value_check.cpp search/value_search.cpp
          report/html.cpp report/json.cpp report/page.cpp report/plot.cpp report/provenance.cpp
          report/sentences.cpp report/tables.cpp report/text.cpp
          export/mix_precision.cpp export/export_file.cpp export/export_model.cpp
          export/export_report.cpp export/mixing.cpp export/trial_frames.cpp
  USES core model tables systems formats engine program measure train
  LIBRARIES Eigen3::Eigen nlohmann_json::nlohmann_json OpenSSL::Crypto)
target_compile_definitions(dpsinter_compress PRIVATE DPSINTER_VERSION="${PROJECT_VERSION}")
# The time goes in the linear algebra and in other layers.
target_compile_options(dpsinter_compress PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(linear.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
