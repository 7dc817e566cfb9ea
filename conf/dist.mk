# The tarball and the image, whose programs need nothing from a host but its kernel.
VERSION := $(shell cut -sd'"' -f2 include/ember/version.h)
DIST_ARCH = $(if $(filter aarch64%,$(TARGET)),arm64,amd64)
DIST_NAME = ember-$(VERSION)-linux-$(DIST_ARCH)
DIST_TREE = $(BUILD)/dist/$(DIST_NAME)
STATIC_PROGRAMS = $(BUILD)/static/emberd $(BUILD)/static/emberctl
STRIP = $(CROSS_COMPILE)strip
# The same commit gives the same archive.
ARCHIVE = tar --sort=name --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX --mtime=@$(COMMITTED)

.PHONY: dist image dist-archive image-archive

dist: ## build a tarball for any Linux, build/ember-VERSION-linux-ARCH.tar.gz
	@$(call prepared,build dist) $(SUBMAKE) dist-archive

image: ## build an OCI image of the same, build/ember-VERSION-linux-ARCH.oci.tar
	@$(call prepared,build dist) $(SUBMAKE) image-archive

# What the libraries need in turn.
STATIC_LIBRARIES = $(CLI_LIBRARIES) -lbz2 -lnghttp2 -lssh2 -lpsl -lidn2 -lunistring \
	-lbrotlidec -lbrotlicommon
# Debian has no static Kerberos. emberctl never asks libcurl for that, for LDAP or for RTMP.
UNUSED_BY_CURL = $(shell $(CROSS_COMPILE)nm -u $$($(TARGET_CC) -print-file-name=libcurl.a) 2> /dev/null | \
	awk '$$2 ~ /^(gss_|GSS_|ldap_|ber_|RTMP)/ { print "-Wl,--defsym=" $$2 "=abort" }' | sort -u)

$(BUILD)/static/emberd: $(call objects,$(DAEMON_MAIN)) $(LIBRARY)
$(BUILD)/static/emberctl: $(call objects,$(CLI_SOURCES)) $(LIBRARY)
# The linker warns of each lookup that could load a library. static_link.c rules that out.
$(STATIC_PROGRAMS): $(call objects,daemon/host/static_link.c)
	@mkdir -p $(@D)
	$(LINK) -static-pie -o $@ $^ -Wl,--wrap=dlopen,--defsym=__wrap_dlopen=refuse_dlopen \
		-Wl,-Map=$@.map,--start-group $(STATIC_LIBRARIES) -Wl,--end-group $(UNUSED_BY_CURL) \
		2> $@.log || { cat $@.log; exit 1; }
	$(STRIP) --strip-debug $@

dist-archive: $(STATIC_PROGRAMS) $(MANUALS)
	rm -rf $(DIST_TREE)
	install -Dt $(DIST_TREE) $(STATIC_PROGRAMS) conf/dist/install
	install -m644 -t $(DIST_TREE) README.md CHANGELOG.md LICENSE
	install -m644 -Dt $(DIST_TREE)/docs docs/*.*
	install -m644 -Dt $(DIST_TREE)/man $(MANUALS)
	install -m644 -Dt $(DIST_TREE)/conf conf/emberd.conf conf/completions/* systemd/*
	sed 's/@VERSION@/$(VERSION)/' conf/dist/daemonset.yaml > $(DIST_TREE)/conf/daemonset.yaml
	conf/dist/licenses $(DIST_TREE)/licenses '$(TARGET_ROOT)' $(STATIC_PROGRAMS:=.map)
	$(ARCHIVE) -C $(BUILD)/dist -czf $(BUILD)/$(DIST_NAME).tar.gz $(DIST_NAME)
	@echo "The tarball is" $(BUILD)/$(DIST_NAME).tar.gz

image-archive: dist-archive
	conf/dist/image $(DIST_TREE) $(DIST_ARCH) $(VERSION) $(BUILD)/$(DIST_NAME).oci.tar $(ARCHIVE)
	@echo "The image is" $(BUILD)/$(DIST_NAME).oci.tar
