#include "binary/names/names.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/code/code.h"
#include "binary/elf/debug_file.h"
#include "binary/names/demangle.h"

/* A missing debug file is sought this often, so that installing one needs no restart. */
#define SEARCH_INTERVAL (30 * SECOND)
/* Each demangling that times out costs milliseconds. After this many, a file's stay mangled. */
#define MOST_SLOW_SYMBOLS 4
#define STUB_SUFFIX "@plt"

struct names *names_create(const struct elf_file *file, struct cfi *cfi)
{
	static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	struct names *names = NEW(struct names);
	struct elf_section section;

	names->file = file;
	names->cfi = cfi;
	symbol_table_init(&names->tables[SOURCE_FULL], file, SHT_SYMTAB);
	symbol_table_init(&names->tables[SOURCE_DYNAMIC], file, SHT_DYNSYM);
	for (size_t i = 0; i < ARRAY_LENGTH(stub_sections); i++) {
		if (code_can_be_read(file) && elf_file_section(file, stub_sections[i], &section)) {
			names->stubs[i].start = section.header.sh_addr;
			names->stubs[i].size = section.header.sh_size;
		}
	}
	return names;
}

void names_destroy(struct names *names)
{
	if (!names)
		return;
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		symbol_table_deinit(&names->tables[i]);
	elf_file_destroy(names->debug_file);
	elf_file_destroy(names->packed);
	free(names);
}

static void refresh_debug_file(struct names *names, const struct debug_search *search)
{
	struct symbol_table *table = &names->tables[SOURCE_DEBUG_FILE];

	if (names->debug_file && elf_file_changed(names->debug_file)) {
		symbol_table_deinit(table);
		elf_file_destroy(TAKE(names->debug_file));
		names->next_search = 0;
	}
	if (names->debug_file || search->is_off || monotonic_now() < names->next_search)
		return;
	names->next_search = monotonic_now() + SEARCH_INTERVAL;
	names->debug_status = debug_file_find(names->file, search, &names->debug_file);
	if (names->debug_file)
		symbol_table_init(table, names->debug_file, SHT_SYMTAB);
}

static struct symbol_table *table_of(struct names *names, const struct debug_search *search,
                                     enum name_source source)
{
	if (source == SOURCE_DEBUG_FILE)
		refresh_debug_file(names, search);
	if (source == SOURCE_PACKED && !names->packed_tried) {
		names->packed_tried = true;
		names->packed_status = debug_file_unpack(names->file, &names->packed);
		if (names->packed)
			symbol_table_init(&names->tables[source], names->packed, SHT_SYMTAB);
	}
	return &names->tables[source];
}

/* A symbol without a size names an address only if CFI or code puts both in one function. */
static bool reaches(const struct names *names, struct elf_addr entry, struct elf_addr at)
{
	struct elf_addr start;

	if (entry.v == at.v)
		return true;
	if (cfi_function_start(names->cfi, at, &start))
		return start.v <= entry.v;
	return code_can_be_read(names->file) && code_function_covers(names->file, entry, at);
}

static bool find_function(struct names *names, const struct debug_search *search,
                          struct elf_addr at, struct symbol *ret)
{
	for (enum name_source source = 0; source < SOURCE_COUNT; source++)
		if (symbol_table_covering(table_of(names, search, source), at, ret))
			return true;

	struct symbol nearest;
	bool found = false;
	for (enum name_source source = 0; source < SOURCE_COUNT; source++) {
		if (symbol_table_preceding(&names->tables[source], at, &nearest) &&
		    (!found || nearest.address > ret->address)) {
			*ret = nearest;
			found = true;
		}
	}
	return found && ret->size == 0 && reaches(names, (struct elf_addr){ret->address}, at);
}

/* The function that a PLT stub leads to. */
static bool find_stub(struct names *names, const struct debug_search *search, struct elf_addr at,
                      struct symbol *ret)
{
	struct relocation relocation;
	struct elf_addr slot;

	for (size_t i = 0; i < ARRAY_LENGTH(names->stubs); i++) {
		if (at.v - names->stubs[i].start >= names->stubs[i].size ||
		    !code_stub_slot(names->file, (struct elf_addr){names->stubs[i].start}, at,
		                    &slot) ||
		    !elf_file_relocation(names->file, slot.v, &relocation))
			continue;
		if (relocation.symbol)
			return symbol_table_get(&names->tables[SOURCE_DYNAMIC], relocation.symbol,
			                        ret);
		/* An IFUNC in this file: its resolver has the function's name. */
		return find_function(names, search, (struct elf_addr){relocation.addend}, ret);
	}
	return false;
}

static enum gap_reason why_unnamed(const struct names *names)
{
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		if (names->tables[i].corrupt)
			return GAP_FILE_CORRUPT;
	if (names->packed_status < 0 && names->packed_status != -ENOENT)
		return GAP_FILE_CORRUPT;
	return names->debug_status == -ESTALE ? GAP_DEBUG_FILE_MISMATCH : GAP_NO_SYMBOL;
}

void names_place(const char *path, struct elf_addr at, enum gap_reason gap, struct binary_name *ret)
{
	snprintf(ret->text, sizeof(ret->text), "%s+0x%" PRIx64, text_basename(path), at.v);
	ret->gap = gap;
}

/* GNAT adds adainit to every program, and its runtime library has __gnat_raise_exception. */
static bool is_ada(struct names *names)
{
	struct symbol symbol;

	for (size_t i = 0; i < SOURCE_COUNT && !names->language_tried; i++)
		names->is_ada |=
			symbol_table_find(&names->tables[i], "adainit", &symbol) ||
			symbol_table_find(&names->tables[i], "__gnat_raise_exception", &symbol);
	names->language_tried = true;
	return names->is_ada;
}

static void decode(struct names *names, char *symbol, size_t capacity, struct binary_name *ret)
{
	cut_clone_suffix(symbol);
	if (((islower(symbol[0]) && strstr(symbol, "__")) || text_starts_with(symbol, "_ada_")) &&
	    is_ada(names))
		demangle_ada(symbol);
	if (names->slow_symbols == MOST_SLOW_SYMBOLS) {
		snprintf(ret->text, capacity, "%s", symbol);
		ret->is_too_slow = true;
	} else if (!demangle(symbol, ret->text, capacity)) {
		names->slow_symbols++;
		ret->is_too_slow = true;
	}
}

void names_find(struct names *names, const struct go_table *go, const struct debug_search *search,
                struct elf_addr at, struct binary_name *ret)
{
	struct go_function function;
	struct symbol symbol;
	char raw[sizeof(ret->text)];

	ret->gap = GAP_NONE;
	ret->is_too_slow = false;
	if (go_table_find(go, at, &function) &&
	    copy_mapped_text(function.name, ret->text, sizeof(ret->text)))
		return;
	bool is_stub = find_stub(names, search, at, &symbol);
	bool found = is_stub || find_function(names, search, at, &symbol);
	if (found && copy_mapped_text(symbol.name, raw, sizeof(raw))) {
		decode(names, raw, sizeof(ret->text) - (is_stub ? strlen(STUB_SUFFIX) : 0), ret);
		if (is_stub)
			memcpy(strchr(ret->text, '\0'), STUB_SUFFIX, sizeof(STUB_SUFFIX));
		return;
	}
	cfi_function_start(names->cfi, at, &at);
	names_place(search->path, at, found ? GAP_FILE_CORRUPT : why_unnamed(names), ret);
}

bool names_narrow(struct names *names, struct elf_addr at, struct elf_range *range)
{
	for (size_t i = 0; i < ARRAY_LENGTH(names->stubs); i++) {
		if (at.v - names->stubs[i].start < names->stubs[i].size)
			return false;
		elf_range_cut(range, at, names->stubs[i].start);
		elf_range_cut(range, at, names->stubs[i].start + names->stubs[i].size);
	}
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		symbol_table_narrow(&names->tables[i], at, range);
	return true;
}

bool names_find_export(const struct names *names, const char *name, struct elf_addr *ret)
{
	struct symbol symbol;

	if (!symbol_table_find(&names->tables[SOURCE_DYNAMIC], name, &symbol))
		return false;
	ret->v = symbol.address;
	return symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
}

bool names_find_symbol(const struct names *names, const char *name, struct elf_addr *ret,
                       uint64_t *ret_size)
{
	struct symbol symbol;

	if (!symbol_table_find(&names->tables[SOURCE_DYNAMIC], name, &symbol) &&
	    !symbol_table_find(&names->tables[SOURCE_FULL], name, &symbol))
		return false;
	ret->v = symbol.address;
	if (ret_size)
		*ret_size = symbol.size;
	return true;
}

/* Excludes cold parts, which are reached by jumps, and IFUNC symbols, which are resolvers. */
static bool is_entry(const struct names *names, const struct symbol *symbol, const char *name)
{
	const GElf_Phdr *segment = elf_file_segment_at(names->file, symbol->address);

	return symbol->type == STT_FUNC && symbol->defined && segment && segment->p_flags & PF_X &&
	       !strstr(name, ".cold");
}

void names_visit(struct names *names, const struct go_table *go, const struct debug_search *search,
                 function_visitor *visit, void *context)
{
	struct go_function function;
	struct binary_name name;
	struct symbol symbol;
	char raw[sizeof(name.text)];

	for (uint64_t i = 0; i < go->function_count; i++) {
		struct elf_addr entry = go_table_entry(go, i);
		if (go_table_find(go, entry, &function) && function.entry == entry.v &&
		    copy_mapped_text(function.name, raw, sizeof(raw)))
			visit(context, raw, entry, FUNCTION_OF_GO);
	}
	for (enum name_source source = 0; source < SOURCE_COUNT; source++) {
		const struct symbol_table *table = table_of(names, search, source);
		for (size_t i = 0; symbol_table_get(table, i, &symbol); i++) {
			struct elf_addr entry = {symbol.address};
			if (!copy_mapped_text(symbol.name, raw, sizeof(raw)) ||
			    !is_entry(names, &symbol, raw) || go_table_find(go, entry, &function))
				continue;
			/* Keep the suffix: inlined calls may never reach the split-off part. */
			if (strstr(raw, ".part.")) {
				visit(context, raw, entry, FUNCTION_CLONE);
				continue;
			}
			bool is_clone = strstr(raw, ".constprop.") || strstr(raw, ".isra.");
			decode(names, raw, sizeof(name.text), &name);
			visit(context, name.text, entry,
			      is_clone ? FUNCTION_CLONE : FUNCTION_PLAIN);
		}
	}
}

size_t names_memory(const struct names *names)
{
	if (!names)
		return 0;
	const struct elf_file *debug = names->debug_file;
	size_t total = sizeof(*names);
	if (debug)
		total += sizeof(*debug) + debug->segments.capacity * sizeof(GElf_Phdr);
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		total += symbol_table_memory(&names->tables[i]);
	return total + (names->packed ? names->packed->bytes.left : 0);
}
