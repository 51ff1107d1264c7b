# SPDX-License-Identifier: MIT
# Included by the top Makefile.

TORCH_ADAPTER := lib/adapters/torch
TORCH_SOURCES := $(sort $(wildcard $(TORCH_ADAPTER)/native/*.cpp))
TORCH_HEADERS := $(wildcard $(TORCH_ADAPTER)/native/*.hpp)
TORCH_EXTENSION := $(BUILD)/torch/_native.so
TORCH_PYTHON ?= $(DEPS)/torch/bin/python
# It is glue, where -O2 and -g would buy little with much compile time.
TORCH_OPTIMIZE ?= -O1

# wheel_builder.py sets TORCH_CPPFLAGS, TORCH_LDFLAGS and TORCH_INSTALLED.
ifeq ($(TORCH_INSTALLED),)
TORCH_LIBRARY := $(STATIC_LIB)
TORCH_LIBRARY_CPPFLAGS := -Ilib/include
TORCH_LIBRARY_LDFLAGS := $(STATIC_LIB) $(SHARED_NEEDS) -Wl,--exclude-libs,ALL
else
TORCH_LIBRARY_CPPFLAGS := $(shell pkg-config --cflags collcomm)
TORCH_LIBRARY_LDFLAGS := $(shell pkg-config --libs collcomm) \
			 -Wl,-rpath,$(shell pkg-config --variable=libdir collcomm)
endif
TORCH_CXXFLAGS = -std=c++20 -pthread -fPIC -fopenmp -fvisibility=hidden -Wall -Wextra \
		 $(if $(WERROR),-Werror) $(TORCH_OPTIMIZE) $(TORCH_LIBRARY_CPPFLAGS) \
		 $(TORCH_CPPFLAGS) $(CXXFLAGS)

$(BUILD)/torch/flags: export FLAGS = $(CXX) $(TORCH_CXXFLAGS) $(TORCH_LIBRARY_LDFLAGS)
$(BUILD)/torch/flags: FORCE
	mkdir -p $(@D)
	echo "$$FLAGS" | cmp -s - $@ || echo "$$FLAGS" >$@

# One translation unit, because PyTorch's headers take longer to compile than all of ours.
$(BUILD)/torch/native.o: $(TORCH_SOURCES) $(TORCH_HEADERS) lib/include/collcomm.h \
			 $(BUILD)/torch/flags
	$(call say,CXX)
	printf '#include "%s"\n' $(TORCH_SOURCES) >$(@D)/native.cpp
	$(CXX) $(TORCH_CXXFLAGS) -iquote . -c $(@D)/native.cpp -o $@

# Without -fopenmp, so that the OpenMP runtime is the one that PyTorch has loaded.
$(TORCH_EXTENSION): $(BUILD)/torch/native.o $(TORCH_LIBRARY)
	$(call say,LD)
	$(CXX) -shared $< $(TORCH_LIBRARY_LDFLAGS) $(ALL_LDFLAGS) $(TORCH_LDFLAGS) -o $@

.PHONY: torch-installed check-torch
torch-installed:
	tools/scripts/install-deps torch
	! command -v $(TORCH_PYTHON) >/dev/null || \
	$(TORCH_PYTHON) -m pip install -q --no-index --no-deps --force-reinstall \
		--root-user-action=ignore -C build=$(abspath $(BUILD)) ./$(TORCH_ADAPTER)

check-torch: torch-installed
	BUILD=$(BUILD) TORCH_PYTHON=$(TORCH_PYTHON) selftests/run selftests/torch/run.sh
