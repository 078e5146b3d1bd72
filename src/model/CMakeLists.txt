dpsinter_layer(model
  SOURCES activation.cpp model.cpp network.cpp radial.cpp spline.cpp validate.cpp
  USES core
  LIBRARIES Eigen3::Eigen)
