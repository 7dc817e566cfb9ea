# Installing, and the Debian package.
PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system

.PHONY: install uninstall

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
	test -e $(CONFIG) || install -Dm644 conf/emberd.conf $(CONFIG)

uninstall: ## remove what install added, except an edited config and the history
	rm -f $(DESTDIR)$(PREFIX)/sbin/emberd $(DESTDIR)$(PREFIX)/bin/emberctl \
		$(DESTDIR)$(UNITDIR)/emberd.service $(DESTDIR)$(PREFIX)/lib/sysusers.d/ember.conf \
		$(foreach page,$(MANUALS),$(call manual_path,$(page)))
	if cmp -s conf/emberd.conf $(CONFIG); then rm $(CONFIG); fi
