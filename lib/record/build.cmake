find_library(ZYDIS_LIBRARY Zydis REQUIRED)
target_link_libraries(rivet_dependencies INTERFACE ${ZYDIS_LIBRARY})
