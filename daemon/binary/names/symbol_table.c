#include "binary/names/symbol_table.h"

#include <stdatomic.h>

#include "model/budget.h"

#define MAX_SYMBOLS (16u << 20)
#define MAX_FUNCTIONS (2u << 20)
/* How many aliases and inner labels may lie between an address and its function's symbol. */
#define MAX_LOOK_BACK 256
#define MAX_RANKED_LENGTH 1024
#define WINDOW_FUNCTIONS 32768
#define WIDEST_REACH MIB
#define NARROWEST_REACH (16 * KIB)
#define USUAL_NAME_SIZE 64
#define SEARCHED_AT_ONCE (64 * KIB)
#define DIGIT_BITS 9
#define DIGITS (1 << DIGIT_BITS)

struct indexed_function {
	uint64_t address;
	uint32_t size;
	uint32_t index : 31;
	uint32_t is_overlapped : 1; /* By a function that comes before it in the index. */
};

static _Atomic size_t indexed_bytes; /* Of all tables. */

static size_t entry_size(const struct symbol_table *table)
{
	return table->is_32_bit ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
}

static size_t symbol_count(const struct symbol_table *table)
{
	return MIN(table->symbols.left / entry_size(table), MAX_SYMBOLS);
}

/* Finds .dynsym as the loader does, for a file without section headers. */
static void locate_by_segment(struct symbol_table *table, const struct elf_file *file)
{
	uint64_t address = elf_file_dynamic(file, DT_SYMTAB);
	uint64_t gnu_hash = elf_file_dynamic(file, DT_GNU_HASH);
	uint64_t hash = elf_file_dynamic(file, DT_HASH);

	if (!address || (!gnu_hash && !hash))
		return;
	struct cursor chains = cursor_after(elf_file_from(file, hash), 4);
	if (gnu_hash)
		table->hash = gnu_hash_of(file, elf_file_from(file, gnu_hash));
	size_t count =
		hash ? cursor_u32(&chains) : gnu_hash_symbol_count(&table->hash, MAX_SYMBOLS);
	struct cursor rest = elf_file_from(file, address);
	table->symbols = cursor_slice(&rest, count * entry_size(table));
	table->strings = elf_file_from(file, elf_file_dynamic(file, DT_STRTAB));
}

void symbol_table_init(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
	struct elf_section symbols, strings, hash;

	*table = (struct symbol_table){.file = file, .is_32_bit = elf_file_is_32_bit(file)};
	if (!elf_file_section_of_type(file, type, &symbols)) {
		if (type == SHT_DYNSYM)
			locate_by_segment(table, file);
		return;
	}
	table->corrupt = !elf_file_section_by_index(file, symbols.header.sh_link, &strings) ||
	                 strings.header.sh_type != SHT_STRTAB || strings.bytes.overrun ||
	                 symbols.bytes.overrun;
	if (!table->corrupt) {
		table->symbols = symbols.bytes;
		table->strings = strings.bytes;
	}
	if (type == SHT_DYNSYM && elf_file_section_of_type(file, SHT_GNU_HASH, &hash))
		table->hash = gnu_hash_of(file, hash.bytes);
}

static void drop_index(struct symbol_table *table)
{
	indexed_bytes -= symbol_table_memory(table);
	free(TAKE(table->functions));
	table->function_count = 0;
}

void symbol_table_deinit(struct symbol_table *table)
{
	drop_index(table);
	*table = (struct symbol_table){0};
}

size_t symbol_table_memory(const struct symbol_table *table)
{
	return table->function_count * sizeof(struct indexed_function);
}

bool symbol_table_get(const struct symbol_table *table, size_t index, struct symbol *ret)
{
	struct cursor entry = cursor_after(table->symbols, index * entry_size(table));
	Elf64_Sym wide;
	Elf32_Sym narrow;

	if (table->is_32_bit) {
		cursor_copy(&entry, &narrow, sizeof(narrow));
		wide = (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
		                   narrow.st_shndx, narrow.st_value, narrow.st_size};
	} else {
		cursor_copy(&entry, &wide, sizeof(wide));
	}
	*ret = (struct symbol){
		.address = wide.st_value,
		.size = wide.st_size,
		.type = ELF64_ST_TYPE(wide.st_info),
		.binding = ELF64_ST_BIND(wide.st_info),
		.defined = wide.st_shndx != SHN_UNDEF && wide.st_shndx != SHN_ABS && wide.st_name,
		.name = cursor_after(table->strings, wide.st_name),
	};
	return !entry.overrun;
}

/* The string table from the text's first occurrence to its last. Empty if there is none. */
static struct cursor find_in_strings(const struct symbol_table *table, const char *text,
                                     size_t size)
{
	const uint8_t *first = NULL, *last = NULL;

	for (size_t i = 0; i * SEARCHED_AT_ONCE < table->strings.left; i++) {
		struct cursor part = cursor_after(table->strings, i * SEARCHED_AT_ONCE);
		const uint8_t *end = part.at + MIN(part.left, SEARCHED_AT_ONCE + size - 1);
		elf_file_pace_scan(table->file, i * SEARCHED_AT_ONCE / 16, 16);
		for (const uint8_t *at = part.at; (at = memmem(at, end - at, text, size)); at++) {
			first = first ?: at;
			last = at;
		}
	}
	return cursor_over(first, first ? last + 1 - first : 0);
}

static bool defines(const struct symbol *symbol, const char *name, size_t size)
{
	return symbol->defined && symbol->name.left >= size &&
	       memcmp(symbol->name.at, name, size) == 0;
}

static bool find_by_hash(const struct symbol_table *table, const char *name, struct symbol *ret)
{
	struct gnu_hash_chain chain = gnu_hash_chain(&table->hash, name);
	size_t index;

	while (gnu_hash_next(&chain, symbol_count(table), &index))
		if (symbol_table_get(table, index, ret) && defines(ret, name, strlen(name) + 1))
			return true;
	return false;
}

/* Scans the string table first: comparing names in symbol order would miss the cache for each. */
static bool find_by_scan(const struct symbol_table *table, const char *name, struct symbol *ret)
{
	size_t size = strlen(name) + 1;
	struct cursor places = find_in_strings(table, name, size);

	for (size_t i = 0;
	     places.left && i < symbol_count(table) && symbol_table_get(table, i, ret); i++) {
		elf_file_pace_scan(table->file, i, entry_size(table) + USUAL_NAME_SIZE);
		if ((uintptr_t)ret->name.at - (uintptr_t)places.at < places.left &&
		    defines(ret, name, size))
			return true;
	}
	return false;
}

bool symbol_table_find(const struct symbol_table *table, const char *name, struct symbol *ret)
{
	return (table->hash.buckets.left ? find_by_hash : find_by_scan)(table, name, ret);
}

static bool may_be_code(const struct symbol *symbol)
{
	if (!symbol->defined || symbol->size > UINT32_MAX)
		return false;
	/* Assemblers leave labels of their own, such as $x and .L1. */
	if (symbol->type == STT_NOTYPE)
		return symbol->name.left && symbol->name.at[0] != '$' && symbol->name.at[0] != '.';
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

/* A radix sort, since qsort would take most of the time that a new binary costs. */
static void sort_functions(struct symbol_table *table)
{
	size_t count = table->function_count;
	AUTO_FREE struct indexed_function *spare = reallocate(NULL, count, sizeof(*spare));
	uint64_t varying = 0;

	for (size_t i = 0; i < count; i++)
		varying |= table->functions[i].address ^ table->functions[0].address;
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		struct indexed_function *from = table->functions;
		uint32_t places[DIGITS + 1] = {0};

		for (size_t i = 0; i < count; i++)
			places[(from[i].address >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			spare[places[(from[i].address >> shift) % DIGITS]++] = from[i];
		table->functions = spare;
		spare = from;
	}
}

static void mark_overlaps(struct symbol_table *table)
{
	uint64_t reached = 0;

	for (size_t i = 0; i < table->function_count; i++) {
		struct indexed_function *function = &table->functions[i];

		function->is_overlapped = function->address < reached;
		reached = MAX(reached, function->address + MAX(function->size, 1));
	}
}

/* Indexes the functions that overlap `low` to `high`. False if there were more than `room`. */
static bool fill_index(struct symbol_table *table, size_t room, uint64_t low, uint64_t high)
{
	struct indexed_function *functions = allocate(room, sizeof(*functions));
	size_t symbols = symbol_count(table);
	struct symbol symbol;
	size_t count = 0;
	size_t i = 0;

	drop_index(table);
	for (; i < symbols && count < room; i++) {
		elf_file_pace_scan(table->file, i, entry_size(table));
		if (symbol_table_get(table, i, &symbol) && symbol.address <= high &&
		    (symbol.address >= low || low - symbol.address < symbol.size) &&
		    may_be_code(&symbol))
			functions[count++] =
				(struct indexed_function){symbol.address, symbol.size, i};
	}
	table->functions = reallocate(functions, count, sizeof(*functions));
	table->function_count = count;
	indexed_bytes += symbol_table_memory(table);
	sort_functions(table);
	mark_overlaps(table);
	return i == symbols;
}

/* Indexes a further `reach` below `first`, for functions without a size that start there. */
static void index_window(struct symbol_table *table, uint64_t address)
{
	uint64_t reach = 2 * WIDEST_REACH;

	do {
		reach /= 2;
		table->first = address - MIN(address, reach);
		table->last = address + MIN(UINT64_MAX - address, reach);
	} while (!fill_index(table, WINDOW_FUNCTIONS, table->first - MIN(table->first, reach),
	                     table->last) &&
	         reach > NARROWEST_REACH);
}

static void build_index(struct symbol_table *table, uint64_t address)
{
	size_t room = MIN(symbol_count(table), MAX_FUNCTIONS);
	/* Sorting takes as much again. */
	size_t peak = 2 * room * sizeof(struct indexed_function);
	size_t with_peak = atomic_fetch_add(&indexed_bytes, peak) + peak;
	bool fits = with_peak <= budget_share(SHARE_SYMBOL_INDEXES) || room <= WINDOW_FUNCTIONS;

	table->indexed = true;
	if (fits) {
		table->first = 0;
		table->last = UINT64_MAX;
		fill_index(table, room, 0, UINT64_MAX);
	}
	indexed_bytes -= peak;
	if (!fits)
		index_window(table, address);
}

/* Lower is better: exported, then few leading underscores, a current version, and short. */
static uint64_t alias_rank(const struct symbol *symbol)
{
	char name[MAX_RANKED_LENGTH];

	if (!copy_mapped_text(symbol->name, name, sizeof(name)))
		return UINT64_MAX - 1;
	size_t length = strcspn(name, "@");
	bool is_old_version = name[length] == '@' && name[length + 1] != '@';
	return (uint64_t)(symbol->type == STT_NOTYPE) << 50 |
	       (uint64_t)(symbol->binding == STB_LOCAL) << 49 | (uint64_t)strspn(name, "_") << 32 |
	       (uint64_t)is_old_version << 31 | length;
}

/* The number of functions that start at or before `address`. */
static size_t count_up_to(struct symbol_table *table, uint64_t address)
{
	if (!table->indexed || address < table->first || address > table->last)
		build_index(table, address);
	return PARTITION_POINT(table->function_count, i, table->functions[i].address <= address);
}

/* The index of the first function that may overlap function `end - 1`. */
static size_t look_back(const struct symbol_table *table, size_t end)
{
	size_t first = end - (end > 0);

	while (first > 0 && end - first < MAX_LOOK_BACK && table->functions[first].is_overlapped)
		first--;
	return first;
}

static bool best_match(struct symbol_table *table, uint64_t address, bool any_size,
                       struct symbol *ret)
{
	size_t end = count_up_to(table, address);
	uint64_t best_rank = UINT64_MAX;
	struct symbol symbol;

	for (size_t i = end, first = look_back(table, end); i > first; i--) {
		const struct indexed_function *function = &table->functions[i - 1];

		if (best_rank != UINT64_MAX && function->address != ret->address)
			break;
		if (!any_size && address - function->address >= function->size)
			continue;
		symbol_table_get(table, function->index, &symbol);
		uint64_t rank = end - first > 1 ? alias_rank(&symbol) : 0;
		if (rank <= best_rank) {
			best_rank = rank;
			*ret = symbol;
		}
	}
	return best_rank != UINT64_MAX;
}

bool symbol_table_covering(struct symbol_table *table, struct elf_addr at, struct symbol *ret)
{
	return best_match(table, at.v, false, ret);
}

bool symbol_table_preceding(struct symbol_table *table, struct elf_addr at, struct symbol *ret)
{
	return best_match(table, at.v, true, ret);
}

void symbol_table_narrow(struct symbol_table *table, struct elf_addr at, struct elf_range *range)
{
	if (!table->indexed || at.v < table->first || at.v > table->last)
		return;
	size_t end = count_up_to(table, at.v);
	elf_range_cut(range, at, table->first);
	elf_range_cut(range, at, table->last + 1);
	for (size_t i = look_back(table, end); i <= end && i < table->function_count; i++) {
		const struct indexed_function *function = &table->functions[i];

		elf_range_cut(range, at, function->address);
		elf_range_cut(range, at, function->address + function->size);
	}
}
