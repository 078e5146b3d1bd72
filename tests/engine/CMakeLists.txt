dpsinter_test(engine
  SOURCES agreement_test.cpp faults_test.cpp guard_test.cpp parts_test.cpp properties_test.cpp
          values_test.cpp verlet_test.cpp
  LIBRARIES test_models dpsinter_formats rapidcheck Eigen3::Eigen)
