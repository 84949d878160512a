# page.html becomes the string REPORT_PAGE.
set(page "${CMAKE_CURRENT_LIST_DIR}/page.html")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${page}")
file(READ "${page}" page_bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," page_bytes "${page_bytes}")
file(CONFIGURE OUTPUT report_page.c
    CONTENT "const unsigned char REPORT_PAGE[] = {${page_bytes}0};\n")
target_sources(rivet_objects PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/report_page.c")
