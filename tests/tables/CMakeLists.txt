dpsinter_test(tables SOURCES fit_test.cpp LIBRARIES dpsinter_tables)
