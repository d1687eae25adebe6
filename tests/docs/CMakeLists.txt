preflight_add_code_blocks(code_in_docs "${PROJECT_SOURCE_DIR}")
