dpsinter_layer(train
  SOURCES adopt.cpp bias.cpp checkpoint.cpp communicator.cpp data_set.cpp energy_loss.cpp
          launch.cpp optimizer.cpp soap.cpp lessons.cpp loop.cpp run_folder.cpp same_job.cpp
          learning_curve.cpp mpi.cpp muon.cpp new_model.cpp pair_file.cpp schedule.cpp start.cpp
          statistics.cpp summary.cpp teacher.cpp trainer.cpp
          cuda/choose_gpu.cpp cuda/cuda_learner.cpp
          data_system.cpp differences.cpp hand_over.cpp new_types.cpp refit.cpp repulsion.cpp
          pair_ranges.cpp select_data.cpp label_fitter.cpp modifier.cpp task.cpp task_group.cpp value_bias.cpp
          value_loss.cpp input/read_output.cpp input/split_tasks.cpp
          input/older_input.cpp input/read_learning.cpp input/read_model.cpp
          input/read_settings.cpp input/section.cpp
  USES core model systems formats engine measure
  LIBRARIES Eigen3::Eigen nlohmann_json::nlohmann_json ZLIB::ZLIB ${CMAKE_DL_LIBS} dpsinter_train_cpu)
target_compile_options(dpsinter_train PRIVATE $<$<CONFIG:Release>:-O1>)

# It reads numb_copy from HDF5 files.
target_link_libraries(dpsinter_train PRIVATE HDF5::HDF5)

# The hot part.
add_library(dpsinter_train_cpu STATIC
  cpu/attention_pass.cpp cpu/attention_stack.cpp cpu/block_pass.cpp cpu/cpu_learner.cpp
  cpu/curve.cpp cpu/curve_sum.cpp cpu/group.cpp cpu/interpolant.cpp cpu/net.cpp
  cpu/orthogonalize.cpp cpu/radial_pass.cpp cpu/soap_matrix.cpp cpu/three_body_pass.cpp
  cpu/weight_gradient.cpp layout.cpp learner.cpp cpu/dpa4c_pass.cpp cpu/dpa4c_weights.cpp)
target_include_directories(dpsinter_train_cpu PRIVATE ${PROJECT_BINARY_DIR}/layers/train/src)
target_link_libraries(dpsinter_train_cpu PRIVATE dpsinter_engine Eigen3::Eigen)
target_compile_options(dpsinter_train_cpu PRIVATE -fopenmp-simd)
