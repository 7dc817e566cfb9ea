/* A program's own tracepoints, as SystemTap's <sys/sdt.h> describes them in .note.stapsdt. */
#pragma once

#include "binary/elf/elf_file.h"
#include "model/probe_action.h"

struct usdt {
	char provider[128], name[128], arguments[512];
	struct elf_addr site, semaphore; /* `semaphore` is 0 if it has none. */
};

typedef void usdt_visitor(void *context, const struct usdt *usdt);

/* Leaves out any whose site is not a no-op. */
void usdt_visit(const struct elf_file *file, usdt_visitor *visit, void *context);
/* Sets where argument `index` is. -ENOENT if there is none, -ENOTSUP for an unsupported operand. */
int usdt_argument(const struct usdt *usdt, unsigned index, union probe_action *ret);
