# SPDX-License-Identifier: MIT
# Included by the top Makefile.

OBJCOPY ?= objcopy

ISAS_x86_64 := plain avx2 avx512
ISAS_aarch64 := plain neon
ISA_FLAGS_avx2 := -mavx2 -mf16c -mfma -mprfchw
ISA_FLAGS_avx512 := -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprfchw

LIB_SOURCES := $(filter-out lib/reduce/kernels.c,$(wildcard lib/*/*.c))
KERNEL_OBJECTS := $(ISAS_$(CPU):%=$(BUILD)/obj/lib/reduce/kernels-%.o)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o) $(KERNEL_OBJECTS)

SHARED_LIB := $(BUILD)/lib/libcollcomm.so
STATIC_LIB := $(BUILD)/lib/libcollcomm.a
# With the inner symbols still visible, for the command and the tests.
INNER_LIB := $(BUILD)/obj/libinner.a

# SHA-256 is linked in where OpenSSL has an archive, so that the library needs only libc to load.
STATIC_CRYPTO := $(firstword $(wildcard $(UNPACKED_LIBS:%=%/libcrypto.a) \
			$(shell $(CC) -print-file-name=libcrypto.a)))
SHARED_CRYPTO := $(if $(STATIC_CRYPTO),,-lcrypto)
CRYPTO := $(STATIC_CRYPTO) $(SHARED_CRYPTO)

$(KERNEL_OBJECTS): FILE_FLAGS = -DCC_ISA_$* $(ISA_FLAGS_$*)
$(KERNEL_OBJECTS): $(BUILD)/obj/lib/reduce/kernels-%.o: lib/reduce/kernels.c $(BUILD)/flags
	$(compile)

$(INNER_LIB): $(LIB_OBJECTS)
	$(call say,AR)
	rm -f $@
	$(AR) rcs $@ $^

$(SHARED_LIB).$(VERSION): LIBS = $(CRYPTO) -shared -Wl,-soname,$(SONAME),-z,now,-z,noexecstack \
				 -Wl,--version-script,lib/collcomm.map
$(SHARED_LIB).$(VERSION): $(LIB_OBJECTS) lib/collcomm.map
	$(link)

$(SHARED_LIB): $(SHARED_LIB).$(VERSION)
	ln -sf $(<F) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

# One object whose only global symbols are the public ones.
$(STATIC_LIB): $(LIB_OBJECTS)
	$(call say,AR)
	mkdir -p $(@D)
	$(CC) -r -nostdlib -Wl,-d $^ $(STATIC_CRYPTO) -o $(BUILD)/obj/collcomm.o
	$(OBJCOPY) --wildcard --keep-global-symbol='collcomm_*' $(BUILD)/obj/collcomm.o
	rm -f $@
	$(AR) rcs $@ $(BUILD)/obj/collcomm.o
