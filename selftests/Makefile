# SPDX-License-Identifier: GPL-2.0
# Included by the top Makefile.

KSRC ?= $(DEPS)/linux
CROSS_COMPILE_ARM64 ?= aarch64-linux-gnu-

TESTS := $(patsubst selftests/lib/%.c,%,$(wildcard selftests/lib/*.c))
# Those with ranks as threads.
THREAD_TESTS := $(patsubst selftests/lib/%.c,%,$(shell grep -l RANKS_FIXTURE selftests/lib/*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard selftests/lib/support/*.c))

$(BUILD)/obj/selftests/%.o: FILE_FLAGS = -isystem $(KSRC)/tools/testing/selftests \
					 -Wno-sign-compare -Wno-missing-prototypes
$(BUILD)/selftests/%: LIBS = $(CRYPTO) -lm $(TEST_LIBS)
$(BUILD)/selftests/%: $(BUILD)/obj/selftests/lib/%.o $(TEST_SUPPORT) $(INNER_LIB)
	$(link)

# It fails, or dies in, the library's calls of these.
WRAPPED := $(shell awk -F', ' '/^WRAP/ { print $$2 }' selftests/lib/setup_faults.c)
$(BUILD)/selftests/setup_faults: TEST_LIBS = $(WRAPPED:%=-Wl,--wrap=%)

# For another architecture, where there is no libcrypto.
$(BUILD)/selftests/kernels-static: LIBS = -static -lm
$(BUILD)/selftests/kernels-static: $(KERNEL_OBJECTS) $(addprefix $(BUILD)/obj/, \
		selftests/lib/kernels.o selftests/lib/support/oracle.o lib/reduce/reduce.o \
		lib/base/error.o lib/base/settings.o)
	$(link)

.PHONY: check run-check tests thread-tests arm64-tests
tests: $(TESTS:%=$(BUILD)/selftests/%)
thread-tests: $(THREAD_TESTS:%=$(BUILD)/selftests/%)
arm64-tests: $(BUILD)/selftests/kernels-static \
	     $(filter-out %/digest.o,$(LIB_OBJECTS))

check:
	tools/scripts/install-deps check
	$(MAKE) $(SUBMAKE) run-check

VARIANT = --no-print-directory -s DEPS=$(DEPS) WERROR=$(WERROR) BUILD=$(BUILD)/$1
run-check:
	echo "Building the tests: plain, with sanitizers, and for arm64"
	$(MAKE) --no-print-directory -s all tests
	$(MAKE) $(call VARIANT,asan) SANITIZE=address,undefined CFLAGS="-O1 -g1" tests
	$(MAKE) $(call VARIANT,tsan) SANITIZE=thread CFLAGS="-O1 -g1" thread-tests
ifeq ($(CPU),x86_64)
	$(MAKE) $(call VARIANT,arm64) CROSS=y CC=$(CROSS_COMPILE_ARM64)gcc arm64-tests
endif
	BUILD=$(BUILD) CC="$(CC)" CXX="$(CXX)" selftests/run
