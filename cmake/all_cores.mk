# The build preset has Make read this, since a preset's own number of jobs can only be a constant.
ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS))$(CMAKE_BUILD_PARALLEL_LEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
