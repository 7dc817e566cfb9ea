# Installing, and the Debian package.
PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions

.PHONY: install uninstall deb packaged

manual_path = $(DESTDIR)$(PREFIX)/share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
CONFIG = $(DESTDIR)$(SYSCONFDIR)/ember/emberd.conf

install: all ## install under PREFIX (/usr/local) and DESTDIR; an existing config is kept
	install -D $(BUILD)/emberd $(DESTDIR)$(PREFIX)/sbin/emberd
	install -D $(BUILD)/emberctl $(DESTDIR)$(PREFIX)/bin/emberctl
	$(foreach page,$(MANUALS),install -Dm644 $(page) $(call manual_path,$(page)) &&) true
	install -Dm644 systemd/ember.sysusers $(DESTDIR)$(PREFIX)/lib/sysusers.d/ember.conf
	install -d $(DESTDIR)$(UNITDIR)
	sed 's|/usr/sbin/emberd|$(PREFIX)/sbin/emberd|' systemd/emberd.service \
		> $(DESTDIR)$(UNITDIR)/emberd.service
	chmod 644 $(DESTDIR)$(UNITDIR)/emberd.service
	install -Dm644 conf/completions/ember.bash $(DESTDIR)$(BASHDIR)/emberctl
	ln -sf emberctl $(DESTDIR)$(BASHDIR)/emberd
	install -Dm644 conf/completions/ember.zsh $(DESTDIR)$(ZSHDIR)/_emberctl
	test -e $(CONFIG) || install -Dm644 conf/emberd.conf $(CONFIG)

uninstall: ## remove what install added, except an edited config and the history
	rm -f $(DESTDIR)$(PREFIX)/sbin/emberd $(DESTDIR)$(PREFIX)/bin/emberctl \
		$(DESTDIR)$(UNITDIR)/emberd.service $(DESTDIR)$(PREFIX)/lib/sysusers.d/ember.conf \
		$(DESTDIR)$(BASHDIR)/emberctl $(DESTDIR)$(BASHDIR)/emberd $(DESTDIR)$(ZSHDIR)/_emberctl \
		$(foreach page,$(MANUALS),$(call manual_path,$(page)))
	if cmp -s conf/emberd.conf $(CONFIG); then rm $(CONFIG); fi

# With the last commit's time in the version, a later build is an upgrade.
COMMITTED = $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y include/ember/version.h)
DEB_VERSION ?= $(VERSION)+$(shell date -ud @$(COMMITTED) +%Y%m%d.%H%M%S)
DEB_TREE = $(BUILD)/deb/ember-profiler

deb: ## build the Debian package, build/ember-profiler_*.deb
	@$(call prepared,build deb) $(SUBMAKE) packaged

# debhelper works on what `make install` staged, so nothing is compiled again.
packaged: all
	rm -rf $(BUILD)/deb $(BUILD)/ember-profiler*.*deb
	mkdir -p $(DEB_TREE)/docs
	cp -R conf/debian README.md $(DEB_TREE)
	cp docs/*.* $(DEB_TREE)/docs
	sed -i 's/@VERSION@/$(DEB_VERSION)/; s/@DATE@/$(shell date -Rud @$(COMMITTED))/' \
		$(DEB_TREE)/debian/changelog
	$(MAKE) install DESTDIR=$(DEB_TREE)/installed PREFIX=/usr SYSCONFDIR=/etc UNITDIR=/unit \
		ZSHDIR=/usr/share/zsh/vendor-completions
	mv $(DEB_TREE)/installed/unit/emberd.service $(DEB_TREE)/debian/ember-profiler.emberd.service
	cd $(DEB_TREE) && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign --no-pre-clean \
		--no-check-builddeps $(if $(CROSS_COMPILE),--host-type $(TARGET)) > ../log 2>&1 || \
		{ cat ../log; exit 1; }
	mv $(BUILD)/deb/*.*deb $(BUILD)
	@echo "The package is" $(BUILD)/ember-profiler_*.deb
