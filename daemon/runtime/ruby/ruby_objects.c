#include "runtime/ruby/ruby_objects.h"

#include "base/memory.h"
#include "base/text.h"
#include "model/interpreter.h"

#define NAMES_IN_CHUNK 512
#define NAME_SCOPE_BITS 4
#define MOST_CLASS_VARIABLES 128

/* Offsets in Ruby's hash table and in 3.2's shape: the same in all releases that need them. */
enum {
	TABLE_END = 40,
	TABLE_ENTRIES = 48,
	ENTRY_SIZE = 24,
	SHAPE_NAME = 8,
	SHAPE_COUNT = 16,
	SHAPE_PARENT = 28,
	SHAPE_SIZE = 32,
};

/* Clears `failed`, so that a read at a wrongly guessed address does not fail later reads. */
static uint64_t word(struct ruby_process *ruby, uint64_t address)
{
	uint64_t value = vm_u64(&ruby->vm, address);

	ruby->vm.failed = false;
	return value;
}

static unsigned type_of(struct ruby_process *ruby, uint64_t value)
{
	return value && value % 8 == 0 ? word(ruby, value) & RUBY_TYPE_MASK : 0;
}

struct ruby_text ruby_string(struct ruby_process *ruby, uint64_t string)
{
	uint16_t embedded = ruby->build->at.embedded_text;
	struct ruby_text ret = {""};

	if (type_of(ruby, string) != RUBY_STRING)
		return ret;
	uint64_t flags = word(ruby, string);
	bool is_apart = flags & RUBY_EMBEDDING_FLAG;
	uint64_t length = !is_apart && embedded == 16 ? flags >> 14 & 31 : word(ruby, string + 16);
	vm_read(&ruby->vm, is_apart ? word(ruby, string + 24) : string + embedded, ret.text,
	        MIN(length, sizeof(ret.text) - 1));
	return ret;
}

static uint64_t item(struct ruby_process *ruby, uint64_t array, uint64_t index)
{
	if (type_of(ruby, array) != RUBY_ARRAY)
		return 0;
	uint64_t flags = word(ruby, array);
	if (flags & RUBY_EMBEDDING_FLAG)
		return index < (flags >> 15 & ruby->build->at.embedded_count_mask)
		               ? word(ruby, array + 16 + 8 * index)
		               : 0;
	return index < word(ruby, array + 16) ? word(ruby, word(ruby, array + 32) + 8 * index) : 0;
}

struct ruby_text ruby_file(struct ruby_process *ruby, uint64_t path)
{
	return ruby_string(ruby, item(ruby, path, 0) ?: path);
}

/* Each name has a string and a symbol, in chunks: arrays before 4.0, and C arrays since. */
static struct ruby_text name_in(struct ruby_process *ruby, uint64_t names, uint64_t id)
{
	uint64_t serial = id > ruby->build->at.last_operator ? id >> NAME_SCOPE_BITS : id;
	uint64_t chunk = item(ruby, names, serial / NAMES_IN_CHUNK);
	uint64_t index = 2 * (serial % NAMES_IN_CHUNK);

	if (type_of(ruby, chunk) != RUBY_DATA)
		return ruby_string(ruby, item(ruby, chunk, index));
	uint64_t entries = word(ruby, chunk + ruby->build->at.data_pointer) + 16;
	return ruby_string(ruby, word(ruby, entries + 8 * (index + 1)));
}

struct ruby_text ruby_name(struct ruby_process *ruby, uint64_t id)
{
	for (size_t i = 0; !ruby->names && ruby->bias != UNKNOWN_BIAS && i < RUBY_SYMBOL_TABLES;
	     i++) {
		uint64_t names = word(ruby, ruby->bias + ruby->build->symbol_tables[i] + 16);
		if (text_equal(name_in(ruby, names, '+').text, "+"))
			ruby->names = names;
	}
	return name_in(ruby, ruby->names, id);
}

static uint64_t variable_in_table(struct ruby_process *ruby, uint64_t class, const char *name)
{
	const struct ruby_layout *at = &ruby->build->at;
	uint64_t table = word(ruby, word(ruby, class + at->class_extension) + at->extension_table);
	uint64_t count = table ? MIN(word(ruby, table + TABLE_END), MOST_CLASS_VARIABLES) : 0;

	for (uint64_t i = 0; i < count; i++) {
		uint64_t entry = word(ruby, table + TABLE_ENTRIES) + i * ENTRY_SIZE;
		if (text_equal(ruby_name(ruby, word(ruby, entry + 8)).text, name))
			return word(ruby, entry + 16);
	}
	return 0;
}

static uint64_t variable_by_shape(struct ruby_process *ruby, uint64_t class, const char *name)
{
	const struct ruby_layout *at = &ruby->build->at;
	uint64_t vm = word(ruby, ruby->bias + ruby->build->vm);
	uint64_t shapes = word(ruby, vm + at->vm_shapes);
	uint32_t id = word(ruby, class) >> 32;

	for (int i = 0; id && id != UINT32_MAX && i < MOST_CLASS_VARIABLES; i++) {
		uint64_t shape = shapes + (uint64_t)id * SHAPE_SIZE;
		uint64_t count = (uint32_t)word(ruby, shape + SHAPE_COUNT);
		if (text_equal(ruby_name(ruby, word(ruby, shape + SHAPE_NAME)).text, name))
			return word(ruby, word(ruby, class + at->class_size) + 8 * (count - 1));
		id = word(ruby, shape + SHAPE_PARENT - 4) >> 32;
	}
	return 0;
}

static uint64_t class_member(struct ruby_process *ruby, uint64_t class, uint16_t offset,
                             const char *variable)
{
	if (offset)
		return word(ruby, class + offset);
	return ruby->build->at.vm_shapes ? variable_by_shape(ruby, class, variable)
	                                 : variable_in_table(ruby, class, variable);
}

struct ruby_text ruby_owner(struct ruby_process *ruby, uint64_t class)
{
	const struct ruby_layout *at = &ruby->build->at;
	bool is_singleton =
		type_of(ruby, class) == RUBY_CLASS && word(ruby, class) & at->singleton_flag;

	if (is_singleton)
		class = class_member(ruby, class, at->class_attached, "__attached__");
	if (type_of(ruby, class) != RUBY_CLASS && type_of(ruby, class) != RUBY_MODULE)
		return (struct ruby_text){""};
	struct ruby_text ret =
		ruby_string(ruby, class_member(ruby, class, at->class_path, "__classpath__"));
	size_t length = MIN(strlen(ret.text), sizeof(ret.text) - 2);
	/* A class within an anonymous module has an address for a name, so leave it out. */
	if (!length || ret.text[0] == '#')
		return (struct ruby_text){""};
	memcpy(ret.text + length, is_singleton ? "." : "#", 2);
	return ret;
}
