# The compiler, the machine that it builds for, and where that machine's libraries are.
ifdef CROSS_COMPILE
CC = $(CROSS_COMPILE)gcc
AR = $(CROSS_COMPILE)ar
endif
TARGET := $(shell $(CC) -dumpmachine 2>/dev/null)
MULTIARCH := $(shell $(CC) -print-multiarch 2>/dev/null)
PKG_CONFIG ?= pkg-config

ifdef SYSROOT
TARGET_ROOT := $(abspath $(SYSROOT))
TARGET_LIBRARIES := $(TARGET_ROOT)/usr/lib/$(MULTIARCH)
# Debian's cross compilers look at their own C library first, whatever the sysroot holds.
SYSROOT_FLAGS := --sysroot=$(TARGET_ROOT) -B$(TARGET_LIBRARIES) \
	-isystem $(TARGET_ROOT)/usr/include/$(MULTIARCH) -isystem $(TARGET_ROOT)/usr/include
PKG_CONFIG_PLACES = PKG_CONFIG_SYSROOT_DIR=$(TARGET_ROOT) \
	PKG_CONFIG_LIBDIR=$(TARGET_LIBRARIES)/pkgconfig:$(TARGET_ROOT)/usr/share/pkgconfig
LIBRARY_ADVICE = add their development files to $(TARGET_ROOT); see docs/cross-building.md
else ifdef CROSS_COMPILE
PKG_CONFIG_PLACES = PKG_CONFIG_LIBDIR=/usr/lib/$(MULTIARCH)/pkgconfig:/usr/share/pkgconfig
LIBRARY_ADVICE = install them for that architecture, or set SYSROOT; see docs/cross-building.md
else
LIBRARY_ADVICE = run "sudo make packages", or install what tests/packages/build.txt lists
endif

TARGET_CC = $(CC) $(SYSROOT_FLAGS)
# BPF programs use the target's layout of registers and its numbers for system calls.
TARGET_HEADERS = -nostdlibinc $(shell LC_ALL=C $(TARGET_CC) -E -v - < /dev/null 2>&1 | \
	sed -n '/^.include <...>/,/^End/s/^ / -idirafter /p')

# Every object depends on this file, which changes when a folder is built for another target.
TARGET_STAMP = $(BUILD)/target
ifneq ($(file < $(TARGET_STAMP)),$(strip $(TARGET) $(TARGET_ROOT)))
.PHONY: $(TARGET_STAMP)
endif

refuse = { echo '$(strip $(1))' >&2; exit 1; }
target_is = printf '\#if !($(1))\n\#error\n\#endif\n' | $(CC) $(CFLAGS) -E - > /dev/null 2>&1
# Takes a name, a header, and a condition on its macros.
needs_version = printf '\#if !($(3))\n\#error\n\#endif\n' | \
	$(TARGET_CC) $(CPPFLAGS) -include $(2) -E - > /dev/null 2>&1 || $(call refuse,Ember needs $(1) or later. \
	Run "make dist" on Debian 12 or later: its tarball runs on any Linux; see docs/install.md)

$(TARGET_STAMP):
	@mkdir -p $(@D)
	@test -n '$(TARGET)' || $(call refuse,$(CC) does not run: install it or name another compiler)
	@$(call target_is,__LP64__) || $(call refuse,$(CC) builds 32-bit programs. \
		Ember runs only on 64-bit hosts: use a compiler for x86-64 or arm64)
	@$(call target_is,__x86_64__ || __AARCH64EL__) || $(call refuse,$(CC) builds for $(TARGET). \
		Ember runs only on x86-64 and little-endian arm64)
ifdef SYSROOT
	@test -d $(TARGET_ROOT)/usr/include || $(call refuse,$(TARGET_ROOT) has no usr/include: \
		set SYSROOT to the root of the files for $(TARGET))
	@! find $(TARGET_LIBRARIES) -maxdepth 1 -lname '/*' ! -lname '$(TARGET_ROOT)/*' \
		\( $(patsubst -l%,-name lib%.so -o,$(filter -l%,$(CLI_LIBRARIES))) -false \) | grep . >&2 || \
		$(call refuse,These links lead out of the sysroot: make them relative; \
		see docs/cross-building.md)
endif
	@missing=; for library in $(filter -l%,$(CLI_LIBRARIES)); do \
		$(TARGET_CC) $(LDFLAGS) $(filter -L%,$(LDLIBS)) -shared -o $@.probe $$library 2> /dev/null || \
			missing="$$missing lib$${library#-l}"; \
	done; rm -f $@.probe; test -z "$$missing" || { echo "Not found for $(TARGET):$$missing" >&2; \
		$(call refuse,Ember needs these libraries: $(LIBRARY_ADVICE)); }
	@$(call needs_version,libbpf 1.1,bpf/libbpf.h,LIBBPF_MAJOR_VERSION * 100 + LIBBPF_MINOR_VERSION >= 101)
	@$(call needs_version,OpenSSL 3.0,openssl/opensslv.h,OPENSSL_VERSION_MAJOR >= 3)
	@$(call needs_version,libcurl 7.85,curl/curlver.h,LIBCURL_VERSION_NUM >= 0x075500)
	@$(call needs_version,libseccomp 2.5,seccomp.h,SCMP_VER_MAJOR * 100 + SCMP_VER_MINOR >= 205)
	@echo $(TARGET) $(TARGET_ROOT) > $@
