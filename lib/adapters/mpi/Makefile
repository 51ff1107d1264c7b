# SPDX-License-Identifier: MIT
# Included by the top Makefile.

MPI_LIB := libcollcomm-mpi.so
MPI_SOURCES := $(wildcard lib/adapters/mpi/*.c)

# mpi_adapter DIRECTORY,MPICC: builds it there, beside libcollcomm. It links to no MPI, so all that
# it takes from MPICC is the place of mpi.h.
define mpi_adapter
$1/$(MPI_LIB): LIBS = -shared -L$(BUILD)/lib -lcollcomm -ldl -lm -Wl,-rpath,'$$$$ORIGIN' \
		      -Wl,-soname,$(MPI_LIB),-z,now,-z,nodelete,-z,noexecstack \
		      $(if $(SANITIZE),,-z defs)
$1/$(MPI_LIB): $(MPI_SOURCES:lib/adapters/mpi/%.c=$(call mpi_objects,$1)/%.o) $(SHARED_LIB)
	$$(link)
	test $1/$(SONAME) -ef $(BUILD)/lib/$(SONAME) || ln -sfr $(BUILD)/lib/$(SONAME) $1

$(call mpi_objects,$1)/%.o: FILE_FLAGS = -fvisibility=hidden -fno-plt $$(file <$$(@D)/includes)
$(call mpi_objects,$1)/%.o: lib/adapters/mpi/%.c $(call mpi_objects,$1)/includes $(BUILD)/flags
	$$(compile)

$(call mpi_objects,$1)/includes: FORCE
	mkdir -p $$(@D)
	$2 -show >$$@.show || { echo "MPICC must be an MPI's compiler that knows -show" >&2; false; }
	tr ' ' '\n' <$$@.show | sed -n 's/^-I/-isystem /p' | tr '\n' ' ' >$$@.new
	cmp -s $$@.new $$@ || mv $$@.new $$@
endef
mpi_objects = $(BUILD)/obj/adapters/$(notdir $1)

.PHONY: install-mpi uninstall-mpi check-mpi run-check-mpi mpi-programs

ifneq ($(MPICC),)
$(eval $(call mpi_adapter,$(BUILD)/lib,$(MPICC)))
all: $(BUILD)/lib/$(MPI_LIB)
install: install-mpi
install-mpi: $(BUILD)/lib/$(MPI_LIB)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $<
endif

uninstall: uninstall-mpi
uninstall-mpi:
	rm -f "$(DESTDIR)$(LIBDIR)/$(MPI_LIB)"

include selftests/mpi/Makefile
