dpsinter_layer(compress
  SOURCES algorithm.cpp calibration.cpp channels.cpp comparison.cpp compress_file.cpp
          distil_file.cpp linear.cpp private_paths.cpp ruin.cpp
          narrowing.cpp neurons.cpp plan.cpp report.cpp retrain.cpp run_plan.cpp spreads.cpp
          training_recipe.cpp
          algorithms/cast.cpp algorithms/distil.cpp algorithms/gradual_prune.cpp
          algorithms/half.cpp algorithms/keep_elements.cpp algorithms/low_rank.cpp
          algorithms/prune.cpp algorithms/quantize.cpp algorithms/quantize_aware.cpp
          algorithms/radial_rank.cpp algorithms/refit_bias.cpp algorithms/tabulate.cpp
          search/checks.cpp search/dimer_check.cpp search/drift_check.cpp search/error_check.cpp
          search/frames.cpp search/html.cpp search/plot.cpp search/reductions.cpp
          search/search_file.cpp search/students.cpp search/text.cpp search/trials.cpp
          search/evidence.cpp search/parts.cpp search/unusual.cpp search/verify_files.cpp
          export/mix_precision.cpp export/export_file.cpp export/export_model.cpp
          export/export_report.cpp export/mixing.cpp export/trial_frames.cpp
  USES core model tables systems formats engine program measure train
  LIBRARIES Eigen3::Eigen nlohmann_json::nlohmann_json)
# The time goes in the linear algebra and in other layers.
target_compile_options(dpsinter_compress PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(linear.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
