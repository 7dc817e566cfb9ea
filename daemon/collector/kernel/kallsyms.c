#include "collector/kernel/kallsyms.h"

#include <assert.h>

#include "base/memory.h"
#include "base/text.h"
#include "collector/kernel/name_list.h"

#define NO_NAME UINT32_MAX
/* kallsyms gives no sizes, so outside the kernel's own image a function is capped at this size. */
#define LARGEST_FUNCTION (64 * KIB)
#define MAX_LANDMARKS 32

static_assert(KERNEL_MODULE_SIZE + KERNEL_NAME_SIZE <= LISTED_NAME_SIZE, "both fit in one entry");

struct __attribute__((packed, aligned(4))) symbol {
	uint64_t address;
	uint32_t name; /* Its number in the order of reading; NO_NAME where code ends. */
};

struct kallsyms {
	VECTOR(struct symbol) symbols;
	struct name_list names; /* "module\tfunction", so that the module is a shared prefix. */
	uint64_t core_start, core_end;
	struct {
		enum landmark landmark;
		uint64_t start, end;
	} landmarks[MAX_LANDMARKS];
	size_t landmark_count;
};

static void note_landmark(struct kallsyms *table, const char *name, uint64_t address)
{
	static const struct {
		const char *name;
		enum landmark landmark;
	} known[] = {
		{"bprm_execve", LANDMARK_EXEC},
		{"load_elf_binary", LANDMARK_EXEC},
		{"do_exit", LANDMARK_EXIT},
		{"__do_softirq", LANDMARK_SOFTIRQ},
		{"handle_softirqs", LANDMARK_SOFTIRQ},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(known) && table->landmark_count < MAX_LANDMARKS; i++) {
		if (text_equal(name, known[i].name)) {
			table->landmarks[table->landmark_count].landmark = known[i].landmark;
			table->landmarks[table->landmark_count++].start = address;
		}
	}
}

/* Section labels, which would hide the real function at the same address. */
static bool is_section_label(const char *name)
{
	return name[0] == '$' || text_starts_with(name, ".L") || text_equal(name, "_text") ||
	       (name[0] == '_' &&
	        (text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end")));
}

static void add_symbol(struct kallsyms *table, uint64_t address, const char *module,
                       const char *function)
{
	char name[LISTED_NAME_SIZE];
	char *at = mempcpy(name, module, strnlen(module, KERNEL_MODULE_SIZE - 1));

	*at++ = '\t';
	*(char *)mempcpy(at, function, strnlen(function, KERNEL_NAME_SIZE - 1)) = '\0';
	VECTOR_PUSH(table->symbols, (struct symbol){address, name_list_add(&table->names, name)});
}

/* "address type name", and then a tab and "[module]" unless it is the kernel's own. */
static void read_line(struct kallsyms *table, char *line)
{
	char *at;
	struct symbol symbol = {strtoull(line, &at, 16), NO_NAME};

	if (symbol.address == 0 || strlen(at) < 4 || !strchr("tTwW", at[1]))
		return;
	at += 3;
	char *name = strsep(&at, "\t\n");
	const char *module = at ? strsep(&at, "\n") : "";
	if (text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") ||
	    is_section_label(name))
		return;
	if (text_equal(name, "_stext")) {
		table->core_start = symbol.address;
		return;
	}
	if (text_equal(name, "_etext"))
		table->core_end = symbol.address;
	if (text_equal(name, "_etext") || text_equal(name, "_einittext")) {
		VECTOR_PUSH(table->symbols, symbol);
		return;
	}

	/* "name.isra.0" and "name.cold" are still that function. */
	name[1 + strcspn(name + 1, ".")] = '\0';
	note_landmark(table, name, symbol.address);
	add_symbol(table, symbol.address, module, name);
}

/* "name size users dependencies state address": nothing of a module lies past its size. */
static void add_module_ends(struct kallsyms *table, const char *modules)
{
	for (const char *line = modules; line && *line; line += *line == '\n') {
		const char *size = strchr(line, ' ');
		const char *address = strstr(line, " 0x");
		line += strcspn(line, "\n");
		if (!size || !address || address > line)
			continue;
		uint64_t start = strtoull(address, NULL, 16);
		if (start)
			VECTOR_PUSH(table->symbols,
			            (struct symbol){start + strtoull(size, NULL, 10), NO_NAME});
	}
}

/* Of several at one address a lookup takes the last, so sort the kernel's first-listed there. */
static int by_address(const void *left_symbol, const void *right_symbol)
{
	const struct symbol *left = left_symbol;
	const struct symbol *right = right_symbol;

	return COMPARE(left->address, right->address) ?: COMPARE(right->name, left->name);
}

static const struct symbol *find_symbol(const struct kallsyms *table, uint64_t address,
                                        uint64_t *ret_end)
{
	size_t after = PARTITION_POINT(table->symbols.count, i,
	                               table->symbols.items[i].address <= address);
	if (after == 0)
		return NULL;
	const struct symbol *symbol = &table->symbols.items[after - 1];
	*ret_end = after < table->symbols.count ? symbol[1].address : UINT64_MAX;
	if (!kallsyms_is_core(table, address) && *ret_end - symbol->address > LARGEST_FUNCTION)
		*ret_end = symbol->address + LARGEST_FUNCTION;
	return symbol->name != NO_NAME && address < *ret_end ? symbol : NULL;
}

struct kallsyms *kallsyms_read(FILE *file, const char *modules)
{
	struct kallsyms *table = NEW(struct kallsyms);
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0)
		read_line(table, line);
	add_module_ends(table, modules);
	sort_array(table->symbols.items, table->symbols.count, sizeof(struct symbol), by_address);
	for (size_t i = 0; i < table->landmark_count; i++)
		find_symbol(table, table->landmarks[i].start, &table->landmarks[i].end);
	return table;
}

void kallsyms_destroy(struct kallsyms *symbols)
{
	if (!symbols)
		return;
	free(symbols->symbols.items);
	name_list_deinit(&symbols->names);
	free(symbols);
}

size_t kallsyms_count(const struct kallsyms *symbols)
{
	return symbols->names.count;
}

bool kallsyms_is_core(const struct kallsyms *symbols, uint64_t address)
{
	return address >= symbols->core_start && address < symbols->core_end;
}

uint64_t kallsyms_function_start(const struct kallsyms *symbols, uint64_t address)
{
	const struct symbol *symbol = find_symbol(symbols, address, &(uint64_t){0});

	return symbol ? symbol->address : 0;
}

bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, struct kernel_name *ret)
{
	const struct symbol *symbol = find_symbol(symbols, address, &ret->end);
	char module[LISTED_NAME_SIZE];

	if (!symbol)
		return false;
	name_list_get(&symbols->names, symbol->name, module);
	char *tab = strrchr(module, '\t');
	*tab = '\0';
	snprintf(ret->function, sizeof(ret->function), "%s", tab + 1);
	snprintf(ret->module, sizeof(ret->module), "%.*s", KERNEL_MODULE_SIZE - 1,
	         *module ? module : "[kernel]");
	ret->start = symbol->address;
	return true;
}

bool kallsyms_passes(const struct kallsyms *symbols, enum landmark landmark,
                     const uint64_t *callchain, size_t depth)
{
	for (size_t i = 0; i < symbols->landmark_count; i++) {
		if (symbols->landmarks[i].landmark != landmark)
			continue;
		for (size_t frame = 0; frame < depth; frame++)
			if (callchain[frame] > symbols->landmarks[i].start &&
			    callchain[frame] <= symbols->landmarks[i].end)
				return true;
	}
	return false;
}
