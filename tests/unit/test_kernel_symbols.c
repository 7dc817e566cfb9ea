#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "collector/kernel/kernel.h"
#include "unit.h"

static struct kernel_symbols symbols_of(const char *listing, const char *modules)
{
	AUTO(fclose) FILE *file = fmemopen((void *)listing, strlen(listing), "r");
	struct kernel_symbols kernel = {0};

	kernel_symbols_install(&kernel, (struct kernel_listing){kallsyms_read(file, modules)});
	return kernel;
}

static const char *name_at(const struct kernel_symbols *kernel, uint64_t address)
{
	static struct kernel_name name;

	return kernel_symbols_find(kernel, address, &name) ? name.function : "";
}

START_TEST(no_function_is_named_for_an_address_outside_it)
{
	struct kernel_symbols kernel = symbols_of("1000 T _stext\n"
	                                          "1000 T first\n"
	                                          "1100 t __pfx_second.isra.0\n"
	                                          "1110 t second.isra.0\n"
	                                          "1200 T _etext\n"
	                                          "1300 D some_data\n"
	                                          "9000 t probe\t[driver]\n",
	                                          "driver 256 0 - Live 0x9000\n");

	ck_assert_str_eq(name_at(&kernel, 0xfff), "");
	ck_assert_str_eq(name_at(&kernel, 0x1000), "first");
	ck_assert_str_eq(name_at(&kernel, 0x11ff), "second");
	ck_assert_str_eq(name_at(&kernel, 0x1200), "");
	ck_assert_str_eq(name_at(&kernel, 0x90ff), "probe");
	ck_assert_str_eq(name_at(&kernel, 0x9100), "");

	struct process_event loaded = {
		.start = 0xa000, .size = 16, .name = "bpf_prog_0123456789abcdef_old"};
	kernel_symbols_add(&kernel, &loaded);
	ck_assert_str_eq(name_at(&kernel, 0xa00f), "bpf_prog_old");
	loaded.size = 8;
	loaded.name = "bpf_trampoline_7";
	kernel_symbols_add(&kernel, &loaded);
	ck_assert_str_eq(name_at(&kernel, 0xa000), "bpf_trampoline_7");
	ck_assert_str_eq(name_at(&kernel, 0xa00f), "");
	kernel_symbols_deinit(&kernel);
}
END_TEST

static void check_module_in_freed_place(bool is_record_lost)
{
	static const char listing[] = "9000 t probe\t[driver]\n";
	AUTO(fclose) FILE *file = fmemopen((void *)listing, strlen(listing), "r");
	struct kernel_symbols kernel = symbols_of("1000 T first\n", NULL);
	struct process_event event = {
		.time = 1, .start = 0x9000, .size = 256, .name = "trampoline"};

	kernel_symbols_add(&kernel, &event);
	kernel_symbols_add(
		&kernel, &(struct process_event){.start = 0x8000, .size = 256, .name = "unlisted"});
	if (is_record_lost)
		kernel_symbols_doubt(&kernel, event.time);
	else
		kernel_symbols_free(&kernel, &event);
	ck_assert_str_eq(name_at(&kernel, 0x9010), "trampoline");
	kernel_symbols_install(&kernel,
	                       (struct kernel_listing){kallsyms_read(file, NULL), .read_at = 2});
	ck_assert_str_eq(name_at(&kernel, 0x9010), "probe");
	ck_assert_str_eq(name_at(&kernel, 0x8010), "unlisted");
	kernel_symbols_deinit(&kernel);
}

START_TEST(a_module_in_the_place_of_freed_code_has_its_own_names)
{
	check_module_in_freed_place(false);
	check_module_in_freed_place(true);
}
END_TEST

/* Runs that share long beginnings, with now and then a name that is the start of the last. */
static void make_name(int number, char name[KERNEL_NAME_SIZE])
{
	size_t length = 1 + number * 37 % (KERNEL_NAME_SIZE - 8);

	memset(name, 'a' + number / 40, length);
	snprintf(name + length, 8, "%.0d", number % 3 ? number : 0);
}

START_TEST(every_name_of_a_long_listing_comes_back)
{
	AUTO_BUFFER struct buffer listing = {0};
	char name[KERNEL_NAME_SIZE];
	struct kernel_name found;

	for (int i = 0; i < 200; i++) {
		make_name(i, name);
		AUTO_FREE char *line = format_text("%x t %s%s\n", 0x1000 + 16 * i, name,
		                                   i % 50 < 25 ? "" : "\t[driver]");
		buffer_append(&listing, line, strlen(line));
	}
	struct kernel_symbols kernel = symbols_of(buffer_text(&listing), NULL);
	for (int i = 0; i < 200; i++) {
		make_name(i, name);
		ck_assert(kernel_symbols_find(&kernel, 0x1008 + 16 * i, &found));
		ck_assert_str_eq(found.function, name);
		ck_assert_str_eq(found.module, i % 50 < 25 ? "[kernel]" : "[driver]");
	}
	kernel_symbols_deinit(&kernel);
}
END_TEST

START_TEST(hidden_addresses_give_an_empty_table)
{
	struct kernel_symbols kernel = symbols_of("0000000000000000 T first\n", NULL);

	ck_assert_uint_eq(kallsyms_count(kernel.table), 0);
	ck_assert_str_eq(name_at(&kernel, 8), "");
	kernel_symbols_deinit(&kernel);
}
END_TEST

UNIT_SUITE("kernel symbols", no_function_is_named_for_an_address_outside_it,
           a_module_in_the_place_of_freed_code_has_its_own_names,
           every_name_of_a_long_listing_comes_back, hidden_addresses_give_an_empty_table)
