# `make help` lists the targets.
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
.DEFAULT_GOAL = all

include conf/toolchain.mk

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers $(WERROR)
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -Idaemon -Icli -I$(BUILD)/generated \
	-DBUILD_DIR='"$(BUILD)"' $(CPPFLAGS) $(WARNINGS)
COMPILE = $(TARGET_CC) $(SOURCE_FLAGS) -pthread -fstack-protector-strong $(CFLAGS) $(SANITIZE)
LINK = $(TARGET_CC) -pthread $(CFLAGS) $(SANITIZE) -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
LIBRARIES = -lbpf -ldw -lelf -liberty -llzma -ljansson -levent_openssl -levent_pthreads \
	-levent_extra -levent_core -lssl -lcrypto -lsqlite3 -lzstd -lprotobuf-c -lz -linih \
	-lxxhash -lpcre2-8 -lcap -lseccomp -lm $(LDLIBS)
CLI_LIBRARIES = $(LIBRARIES) -lcurl

FILES := $(sort $(shell find include daemon cli -type f))
files_named = $(filter $(subst *,%,$(1)),$(FILES))
BPF_SOURCES := $(call files_named,*.bpf.c)
PROTO_SOURCES := $(call files_named,*.proto)
DAEMON_MAIN := $(wildcard daemon/supervisor/main.c)
LIBRARY_SOURCES := $(filter-out $(DAEMON_MAIN) $(BPF_SOURCES),$(call files_named,daemon/*.c))
CLI_SOURCES := $(call files_named,cli/*.c)
MANUALS := $(patsubst docs/man/%.scd,$(BUILD)/man/%,$(wildcard docs/man/*.scd))

objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/bpf/%.o,$(notdir $(BPF_SOURCES)))
PROTO_CODE := $(patsubst daemon/%.proto,$(BUILD)/generated/%.pb-c.c,$(PROTO_SOURCES))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(PROTO_CODE:.c=.o)
LIBRARY := $(BUILD)/libember.a
PROGRAMS := $(if $(DAEMON_MAIN),$(BUILD)/emberd) $(if $(CLI_SOURCES),$(BUILD)/emberctl)

.PHONY: all clean help
.SECONDARY:
.DELETE_ON_ERROR:

all: $(LIBRARY) $(PROGRAMS) $(MANUALS) ## build emberd, emberctl and the manual pages into build/

$(BUILD)/emberd: $(call objects,$(DAEMON_MAIN)) $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/emberctl: $(call objects,$(CLI_SOURCES)) $(LIBRARY)
	$(LINK) -o $@ $^ $(CLI_LIBRARIES)

# Thin, because several folders hold files of the same name.
$(LIBRARY): $(LIBRARY_OBJECTS)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/objects/%.o: %.c $(TARGET_STAMP) | $(PROTO_CODE)
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/generated/%.pb-c.c: daemon/%.proto
	@mkdir -p $(@D)
	protoc-c -Idaemon --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c $(TARGET_STAMP)
	$(COMPILE) -c -o $@ $<

BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall $(WERROR) -Iinclude -Idaemon \
	-D__TARGET_ARCH_$(if $(filter aarch64%,$(TARGET)),arm64,x86) $(TARGET_HEADERS) \
	$(addprefix -include ,$(call files_named,daemon/runtime/*.bpf.h))

vpath %.bpf.c $(dir $(BPF_SOURCES))

$(BUILD)/bpf/%.o: %.c $(TARGET_STAMP)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# embedded.c and EMBED_BPF build other files into the program, which the compiler cannot track.
$(call objects,$(filter %/embedded.c,$(LIBRARY_SOURCES) $(CLI_SOURCES))): \
	$(call files_named,*.js *.css *.html *.svg)
$(call objects,$(shell grep -l EMBED_BPF $(LIBRARY_SOURCES))): $(BPF_OBJECTS)

# The first row that fits wins, so those of the runtimes come before the general ones.
$(BUILD)/generated/known.frames: $(call files_named,daemon/runtime/*.frames daemon/binary/*.frames) \
		daemon/profile/common.frames
	@mkdir -p $(@D)
	cat $^ > $@
$(call objects,daemon/profile/known_frames.c): $(BUILD)/generated/known.frames

$(BUILD)/man/%: docs/man/%.scd
	@mkdir -p $(@D)
	scdoc < $< > $@

clean: ## remove build/
	rm -rf $(BUILD)

help: ## show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-20s %s\n", $$1, $$2 }' \
		$(filter-out %.d,$(MAKEFILE_LIST))

include conf/install.mk conf/dist.mk tests/checks.mk tests/fuzz/fuzz.mk tests/vm/vm.mk tests/soak/soak.mk $(wildcard tests/bench/*.mk)
-include $(shell find $(BUILD)/objects $(BUILD)/bpf -name '*.d' 2>/dev/null)
