#include "binary/lines/lines.h"

#include <dwarf.h>
#include <limits.h>

#include "binary/go/go_table.h"
#include "binary/lines/dwarf_open.h"
#include "binary/names/demangle.h"
#include "ember/limits.h"

#define MAX_NESTING 256
#define MAX_INLINED 64

struct location {
	bool is_claimed; /* Several units may claim a function that the linker kept once. */
	Dwarf_Die unit;
	VECTOR(Dwarf_Die) inlined; /* Outermost first. */
};

struct survey {
	const uint64_t *addresses;
	struct location *locations;
	size_t count;
	Dwarf_Die *unit;
};

typedef bool (*location_action)(struct survey *survey, struct location *location, Dwarf_Die *entry);

bool lines_have_dwarf(const struct elf_file *file)
{
	struct elf_section section;

	return (elf_file_section(file, ".debug_line", &section) ||
	        elf_file_section(file, ".zdebug_line", &section)) &&
	       section.bytes.left;
}

/* Calls `act` for each location that the entry's code covers. True if any call returned true. */
static bool for_locations_in(struct survey *survey, Dwarf_Die *entry, location_action act)
{
	Dwarf_Addr base, start, end;
	bool any = false;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
		size_t i = PARTITION_POINT(survey->count, at, survey->addresses[at] < start);
		/* Linkers move the ranges of discarded code to zero. */
		for (; start > 1 && i < survey->count && survey->addresses[i] < end; i++)
			any |= act(survey, &survey->locations[i], entry);
	}
	return any;
}

static bool claim(struct survey *survey, struct location *location, Dwarf_Die *unit)
{
	if (location->is_claimed)
		return false;
	location->unit = *unit;
	return location->is_claimed = true;
}

static bool is_in_unit(struct survey *survey, struct location *location, Dwarf_Die *entry)
{
	return location->is_claimed && location->unit.addr == survey->unit->addr;
}

static bool add_inlined(struct survey *survey, struct location *location, Dwarf_Die *entry)
{
	if (!is_in_unit(survey, location, entry) || location->inlined.count == MAX_INLINED)
		return false;
	VECTOR_PUSH(location->inlined, *entry);
	return true;
}

/* Visits functions with no wanted address too: they may declare a class or lambda that has one. */
static void visit_children(struct survey *survey, Dwarf_Die *parent, bool is_live, unsigned depth)
{
	Dwarf_Die child;

	if (depth == MAX_NESTING || dwarf_child(parent, &child) != 0)
		return;
	do {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram)
			visit_children(survey, &child, for_locations_in(survey, &child, is_in_unit),
			               depth + 1);
		else if (tag != DW_TAG_inlined_subroutine ||
		         (is_live && for_locations_in(survey, &child, add_inlined)))
			visit_children(survey, &child, is_live, depth + 1);
	} while (dwarf_siblingof(&child, &child) == 0);
}

/* Units are searched by their own ranges, because clang writes no .debug_aranges. */
static void survey_units(struct survey *survey, Dwarf *dwarf)
{
	Dwarf_Die unit;

	survey->unit = &unit;
	for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;)
		if (for_locations_in(survey, &unit, claim))
			visit_children(survey, &unit, false, 0);
	survey->unit = NULL;
}

static void put_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strnlen(text, EMBER_MAX_NAME + 1));
	buffer_append(out, "", 1);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : 0;
}

static void put_function(struct buffer *out, Dwarf_Die *entry)
{
	const char *symbol =
		text_of(entry, DW_AT_linkage_name) ?: text_of(entry, DW_AT_MIPS_linkage_name);
	char name[EMBER_MAX_NAME + 2];

	/* In C a linkage name is an internal alias, such as __GI_read. */
	if (!symbol || symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
		symbol = text_of(entry, DW_AT_name) ?: "[unknown]";
	demangle(symbol, name, sizeof(name));
	put_text(out, name);
}

static void put_position(struct buffer *out, Dwarf_Die *unit, const char *file, uint64_t line)
{
	const char *folder = text_of(unit, DW_AT_comp_dir);

	if (file && file[0] != '/' && folder && folder[0] == '/') {
		buffer_append(out, folder, strnlen(folder, PATH_MAX));
		buffer_append(out, "/", 1);
	}
	put_text(out, file ?: "");
	buffer_varint(out, line);
}

/* Each function's position is where it called the next; the line table gives the innermost's. */
static void put_location(struct buffer *out, struct location *location, uint64_t address)
{
	Dwarf_Line *row = location->is_claimed ? dwarf_getsrc_die(&location->unit, address) : NULL;
	Dwarf_Files *files;
	int line = 0;

	if (!row || dwarf_getsrcfiles(&location->unit, &files, NULL) != 0) {
		buffer_varint(out, 0);
		return;
	}
	buffer_varint(out, location->inlined.count + 1);
	put_text(out, "");
	for (size_t i = 0; i < location->inlined.count; i++) {
		Dwarf_Die *call = &location->inlined.items[i];

		put_position(out, &location->unit,
		             dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL),
		             number_of(call, DW_AT_call_line));
		put_function(out, call);
	}
	dwarf_lineno(row, &line);
	put_position(out, &location->unit, dwarf_linesrc(row, NULL, NULL), MAX(line, 0));
}

static bool put_go_location(struct buffer *out, const struct go_table *go,
                            struct cursor function_data, uint64_t address)
{
	struct go_place places[MOST_GO_PLACES];
	size_t count = go_table_places(go, function_data, (struct elf_addr){address}, places);

	if (count == 0)
		return false;
	buffer_varint(out, count);
	places[count - 1].name = (struct cursor){0};
	while (count-- > 0) {
		append_mapped_text(out, places[count].name);
		append_mapped_text(out, places[count].file);
		buffer_varint(out, places[count].line);
	}
	return true;
}

void lines_describe(struct elf_file *file, struct elf_file *shared, const uint64_t *addresses,
                    size_t count, struct buffer *out)
{
	AUTO_FREE struct location *locations = allocate(count, sizeof(*locations));
	struct survey survey = {addresses, locations, count};
	Dwarf *dwarf = dwarf_open(file);
	Dwarf *alternate = shared ? dwarf_open(shared) : NULL;
	struct go_table go;

	if (dwarf && alternate)
		dwarf_setalt(dwarf, alternate);
	if (dwarf)
		survey_units(&survey, dwarf);
	go_table_init(&go, file);
	struct cursor function_data = go_table_function_data(&go, file);
	for (size_t i = 0; i < count; i++) {
		if (locations[i].is_claimed ||
		    !put_go_location(out, &go, function_data, addresses[i]))
			put_location(out, &locations[i], addresses[i]);
		free(locations[i].inlined.items);
	}
	dwarf_end(dwarf);
	dwarf_end(alternate);
}
