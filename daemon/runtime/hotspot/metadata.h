/* Names and lines, from the JVM's descriptions of methods and classes. These never move. */
#pragma once

#include "ember/limits.h"
#include "runtime/hotspot/layout.h"

#define JAVA_NAME_SIZE (EMBER_MAX_NAME / 4)

struct java_class {
	char name[JAVA_NAME_SIZE]; /* As the JVM spells it: "app/Cart", or "[J" for an array. */
	uint64_t loader;
};

struct java_bytecodes {
	uint64_t start;
	uint16_t size; /* 0 for a native method. */
	bool has_lines;
};

struct java_method {
	char name[2 * JAVA_NAME_SIZE]; /* "app.Cart.total" */
	char file[2 * JAVA_NAME_SIZE]; /* "app/Cart.java", or empty. */
	uint64_t holder_address;
	struct java_class holder;
	struct java_bytecodes bytecodes;
};

/* Both are false if no class or method lies at `address`, or if it has visibly been unloaded. */
bool java_class_read(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t address,
                     struct java_class *ret);
bool java_method_read(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t address,
                      struct java_method *ret);
/* 0 if unknown. */
uint32_t java_line(struct vm_memory *vm, const struct hotspot_layout *layout,
                   struct java_bytecodes bytecodes, int32_t index);

/* As source code spells it, and without what differs from run to run in a generated class. */
void java_class_name(const char *internal, char ret[JAVA_NAME_SIZE]);
