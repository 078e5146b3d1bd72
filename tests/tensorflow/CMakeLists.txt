dpsinter_test(tensorflow
  SOURCES bad_input_test.cpp checkpoint_test.cpp models_test.cpp text_graph.cpp
  LIBRARIES dpsinter_formats dpsinter_engine)

set(models ${PROJECT_SOURCE_DIR}/tests/fixtures/models)
dpsinter_fuzzer(graph
  SOURCE ../fuzz/graph.cpp
  SEEDS ${models}/version-1.2/model.pb ${models}/tabulated-uneven/model.pb
        ${models}/atten-v2/model.pb ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_seed.pbtxt
  LIBRARIES dpsinter_formats)

set(checkpoint ${models}/atten-plain/model.ckpt)
dpsinter_fuzzer(checkpoint
  SOURCE ../fuzz/checkpoint.cpp
  SEEDS ${checkpoint}.index ${checkpoint}.meta
  LIBRARIES dpsinter_formats)
target_compile_definitions(fuzz_checkpoint PRIVATE DPSINTER_CHECKPOINT="${checkpoint}")
