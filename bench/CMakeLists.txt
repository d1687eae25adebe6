add_subdirectory(dry_run)
add_subdirectory(launch)
add_subdirectory(matvec)
add_subdirectory(verify)
