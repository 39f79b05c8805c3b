# make [PG_CONFIG=path] [WERROR=1] [TESTS=1] [CMAKE_DIR=folder] [CMAKE_OPTIONS=...] [install | installcheck]

# Written by scripts/setup where it had to bring its own tools.
-include build/toolchain.mk

PG_CONFIG ?= pg_config
CMAKE_DIR ?= build/cmake
CXXFLAGS ?= -O2

MAKEFLAGS += --no-print-directory

EXTENSION = pg_gpu
DATA = $(wildcard src/sql/versions/*.sql)
DATA_built = build/pg_gpu--$(shell sed -n "s/^default_version = '\(.*\)'/\1/p" pg_gpu.control).sql
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=pg_gpu --encoding=UTF8
EXTRA_CLEAN = build/extension $(CMAKE_DIR)

# PGXS brings the compiler and flags of the machine that built the server, which this one may lack.
own_cxx := $(CXX)
own_cxxflags := $(CXXFLAGS)
own_ldflags := $(LDFLAGS)
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error $(PG_CONFIG) leads to no PostgreSQL development files: run scripts/setup, or set PG_CONFIG)
endif
include $(PGXS)
ifeq ($(filter $(MAJORVERSION),15 16 17 18 19),)
$(error pg_gpu supports PostgreSQL 15 to 19, but $(PG_CONFIG) is of $(MAJORVERSION))
endif
CXX := $(own_cxx)
CXXFLAGS := $(own_cxxflags)
LDFLAGS := $(own_ldflags)

# Each server has a folder of its own, so that none gets objects made from another's headers.
server_id := $(firstword $(shell $(PG_CONFIG) --includedir-server --version | cksum))
object_dir := build/extension/$(MAJORVERSION)-$(server_id)$(if $(TESTS),,-release)
sources := $(sort $(shell find src/postgres -name '*.cpp'))
objects := $(sources:src/postgres/%.cpp=$(object_dir)/%.o)
module := $(object_dir)/pg_gpu.so
shared_library := $(CMAKE_DIR)/libpg_gpu_shared.a
cuda_module := $(CMAKE_DIR)/pg_gpu_cuda.so
cuda_compiler := $(CMAKE_DIR)/pg_gpu_nvrtc
exports := src/postgres/exports.map

# PostgreSQL's headers count on -fwrapv and -fno-strict-aliasing, and include ICU's as C.
extension_flags := -std=c++20 -fPIC -fwrapv -fno-strict-aliasing -fvisibility-inlines-hidden \
	-fno-semantic-interposition -Wall -Wextra -Wshadow $(if $(WERROR),-Werror) $(if $(TESTS),,-DNDEBUG) \
	-DU_SHOW_CPLUSPLUS_API=0 -DU_SHOW_CPLUSPLUS_HEADER_API=0 \
	-Isrc -isystem $(includedir_server) -idirafter $(includedir) -idirafter src/postgres/compat

.PHONY: extension engine cmake-configure install-extension install-engine uninstall-binaries \
	print-flags

all: extension engine
install: install-extension install-engine
uninstall: uninstall-binaries

extension: $(module)

$(DATA_built): $(patsubst %,src/sql/%.sql,schema watching cache advice costs solver dpop)
	@mkdir -p $(@D)
	cat $^ > $@

$(object_dir)/%.o: src/postgres/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(extension_flags) $(CXXFLAGS) -MMD -MP -c $< -o $@

$(module): $(objects) $(shared_library) $(exports)
	$(CXX) -shared $(LDFLAGS) -Wl,--version-script=$(exports) $(objects) $(shared_library) -o $@

cmake-configure:
	cmake -S . -B $(CMAKE_DIR) --log-level=NOTICE $(if $(WERROR),-DPG_GPU_WERROR=ON) \
		-DPG_GPU_TESTS=$(if $(TESTS),ON,OFF) $(CMAKE_OPTIONS)

$(shared_library): cmake-configure
	+cmake --build $(CMAKE_DIR) --target pg_gpu_shared

engine: $(shared_library)
	+cmake --build $(CMAKE_DIR)

install-extension: extension
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $(module) '$(DESTDIR)$(pkglibdir)/'

# The CUDA module exists only where CMake found the toolkit.
install-engine: engine
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_PROGRAM) $(CMAKE_DIR)/pg_gpu_engine '$(DESTDIR)$(pkglibdir)/'
	[ ! -e $(cuda_module) ] || $(INSTALL_SHLIB) $(cuda_module) '$(DESTDIR)$(pkglibdir)/'
	[ ! -e $(cuda_module) ] || $(INSTALL_PROGRAM) $(cuda_compiler) '$(DESTDIR)$(pkglibdir)/'

uninstall-binaries:
	rm -f $(addprefix '$(DESTDIR)$(pkglibdir)'/,pg_gpu.so pg_gpu_engine pg_gpu_cuda.so pg_gpu_nvrtc)

# For clang-tidy and editors.
print-flags:
	@echo $(extension_flags)

-include $(objects:.o=.d)
