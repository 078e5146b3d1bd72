dpsinter_layer(model
  SOURCES activation.cpp checks.cpp dpa4c.cpp families.cpp guard.cpp harmonics.cpp head.cpp
          jumps.cpp model.cpp network.cpp
          pair_function.cpp radial.cpp readout.cpp select_types.cpp slots.cpp spline.cpp
          long_range.cpp transfer.cpp validate.cpp validate_block.cpp value_readout.cpp
  USES core
  LIBRARIES Eigen3::Eigen)
