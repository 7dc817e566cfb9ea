/* Names and rules from files that real toolchains made, whole and damaged. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "binary/code/x86_instruction.h"
#include "binary/elf/guard.h"
#include "snapshot.h"
#include "unit.h"

#define SPINNER "gcc -O2 -g tests/workloads/spinner.c"
#define BUILD_ID_PATH(file)                              \
	"$(readelf -n " file " | sed -n 's|.*Build ID: " \
	"\\(..\\)\\(.*\\)|.build-id/\\1/\\2.debug|p')"

static struct binary_name name;

/* Leaves the gap reason in `name`. The process's root, if it has one, is $T/root. */
static const char *name_in(struct binary *binary, const char *path, uint64_t address)
{
	AUTO_FREE char *root_path = format_text("%s/root", test_folder());
	AUTO_FREE char *folder = format_text("%s/debug", test_folder());
	AUTO_CLOSE int root = open(root_path, O_PATH);
	struct debug_search search = {path, root, (const char *[]){folder}, 1};

	binary_name(binary, &search, (struct elf_addr){address}, &name);
	return name.text;
}

static const char *name_of(const char *file, uint64_t address)
{
	AUTO(binary_destroy) struct binary *binary = open_test_binary(file);
	AUTO_FREE char *path = format_text("%s/%s", test_folder(), file);

	return name_in(binary, text_starts_with(file, "root/") ? file + 4 : path, address);
}

static uint64_t address_of(const char *file, const char *symbol)
{
	AUTO(binary_destroy) struct binary *binary = open_test_binary(file);
	struct elf_addr address;
	uint64_t size;

	ck_assert_msg(binary_find_symbol(binary, symbol, &address, &size), "no %s", symbol);
	return address.v;
}

static FILE *output_of(const char *command)
{
	AUTO_FREE char *path = format_text("%s/output", test_folder());

	shell("(%s) > $T/output", command);
	return fopen(path, "r");
}

START_TEST(a_stripped_function_never_takes_its_neighbours_name)
{
	shell(SPINNER
	      " -shared -fPIC -fno-toplevel-reorder -o $T/full && strip -o $T/lib.so $T/full");
	AUTO(binary_destroy) struct binary *binary = open_test_binary("lib.so");
	uint64_t hot = address_of("full", "hot"), size;
	AUTO_FREE char *expected = format_text("lib.so+0x%" PRIx64, hot);
	struct elf_addr exported;

	ck_assert_str_eq(name_of("lib.so", hot + 9), expected);
	ck_assert_int_eq(name.gap, GAP_NO_SYMBOL);
	ck_assert(binary_find_symbol(binary, "main", &exported, &size));
	for (uint64_t at = 0; at < 0x4000; at++)
		ck_assert(text_equal(name_in(binary, "lib.so", at), "main") ==
		          (at - exported.v < size));
}

START_TEST(unnamed_code_is_merged_by_function_without_an_index)
{
	shell(SPINNER " -static -Wl,--no-eh-frame-hdr -o $T/full && strip -o $T/bare $T/full");
	uint64_t hot = address_of("full", "hot");
	AUTO_FREE char *expected = format_text("bare+0x%" PRIx64, hot);

	ck_assert_str_eq(name_of("bare", hot + 40), expected);
}

static uint64_t split_spinner(const char *flags)
{
	shell(SPINNER " %s -o $T/full && " SPINNER " %s -DHOT=other -o $T/other", flags, flags);
	shell("cd $T && objcopy --only-keep-debug full app.debug && strip -o app full && "
	      "objcopy --add-gnu-debuglink=app.debug app && mv app.debug symbols");
	return address_of("full", "hot");
}

START_TEST(debug_links_are_followed_and_checked)
{
	static const char *const ways[] = {"-Wl,--build-id", "-Wl,--build-id=none"};

	for (size_t i = 0; i < ARRAY_LENGTH(ways); i++) {
		uint64_t hot = split_spinner(ways[i]);

		shell("cd $T && objcopy --only-keep-debug other app.debug");
		ck_assert(text_starts_with(name_of("app", hot), "app+0x"));
		ck_assert_int_eq(name.gap, GAP_DEBUG_FILE_MISMATCH);
		shell("install -D $T/symbols $T/.debug/app.debug");
		ck_assert_str_eq(name_of("app", hot), "hot");
		shell("rm $T/.debug/app.debug");
	}
}

START_TEST(build_id_folders_serve_on_the_host_and_in_the_container)
{
	uint64_t hot = split_spinner("-Wl,--build-id");

	shell("cd $T && install -D app root/bin/app && install -D symbols debug/" BUILD_ID_PATH(
		"app"));
	ck_assert_str_eq(name_of("root/bin/app", hot), "hot");
	shell("cd $T && mkdir -p root/usr/lib && mv debug root/usr/lib/");
	ck_assert_str_eq(name_of("root/bin/app", hot), "hot");
}

START_TEST(the_search_stays_in_the_root_and_opens_only_regular_files)
{
	uint64_t hot = split_spinner("-Wl,--build-id");

	shell("cd $T && install -D app root/bin/app && mkdir root/bin/.debug && "
	      "mkfifo root/bin/app.debug && ln -s ../../../symbols root/bin/.debug/app.debug");
	name_of("root/bin/app", hot);
	ck_assert_int_eq(name.gap, GAP_NO_SYMBOL);
	shell("cd $T && ln -sf $T/symbols root/bin/app.debug");
	name_of("root/bin/app", hot);
	ck_assert_int_eq(name.gap, GAP_NO_SYMBOL);
	shell("cd $T && cp symbols root/");
	ck_assert_str_eq(name_of("root/bin/app", hot), "hot");
}

START_TEST(packed_symbols_are_read)
{
	uint64_t hot = split_spinner("");

	shell("cd $T && strip -g symbols && xz symbols && head -c 200 symbols.xz > cut.xz && "
	      "objcopy --add-section .gnu_debugdata=cut.xz app damaged && "
	      "objcopy --add-section .gnu_debugdata=symbols.xz app");
	ck_assert_str_eq(name_of("app", hot), "hot");
	name_of("damaged", hot);
	ck_assert_int_eq(name.gap, GAP_FILE_CORRUPT);
}

START_TEST(aliases_resolve_to_the_public_name)
{
	static const char *const functions[] = {"read", "write", "malloc", "free",
	                                        "open", "lseek", "qsort",  "__libc_start_main"};

	shell("cp $(gcc -print-file-name=libc.so.6) $T/libc");
	for (size_t i = 0; i < ARRAY_LENGTH(functions); i++)
		ck_assert_str_eq(name_of("libc", address_of("libc", functions[i]) + 1),
		                 functions[i]);
	shell("gcc -static -O2 -D_GNU_SOURCE tests/workloads/stacks.c -o $T/static");
	ck_assert_str_eq(name_of("static", address_of("static", "__libc_read")), "read");
}

START_TEST(exports_are_found_without_section_headers)
{
	static const char *const styles[] = {"gnu", "sysv"};

	for (size_t i = 0; i < ARRAY_LENGTH(styles); i++) {
		shell(SPINNER " -rdynamic -Wl,--hash-style=%s -o $T/full && cp $T/full "
		              "$T/stacks " DROP_SECTION_HEADERS,
		      styles[i]);
		ck_assert_str_eq(name_of("stacks", address_of("full", "main") + 4), "main");
	}
}

START_TEST(each_export_is_found_by_its_name_and_no_other)
{
	static const char *const copies[] = {"full", "stacks"};

	shell("cp $(gcc -print-file-name=libz.so.1) $T/full && cp $T/full "
	      "$T/stacks " DROP_SECTION_HEADERS);
	for (size_t i = 0; i < ARRAY_LENGTH(copies); i++) {
		AUTO(binary_destroy) struct binary *binary = open_test_binary(copies[i]);
		AUTO(fclose)
		FILE *exports = output_of("nm -D $T/full | sed -n 's/@.*//; s/ T / /p'");
		char line[256], *rest;
		int checked = 0;
		struct elf_addr found;

		for (; fgets(line, sizeof(line), exports); checked++) {
			uint64_t address = strtoull(line, &rest, 16);
			*strchr(++rest, '\n') = '\0';
			ck_assert_msg(binary_find_symbol(binary, rest, &found, NULL), "no %s",
			              rest);
			ck_assert_uint_eq(found.v, address);
			/* This change to two letters leaves the name's hash as it was. */
			rest[0] += 1;
			rest[1] -= 33;
			ck_assert(!binary_find_symbol(binary, rest, &found, NULL));
		}
		ck_assert_int_gt(checked, 50);
		ck_assert(!binary_find_symbol(binary, "malloc", &found, NULL));
	}
}

/* The stubs are found by following main's calls, since objdump cannot name those of mold. */
START_TEST(stubs_are_named_for_every_linker)
{
	static const char *const builds[] = {
		"-fuse-ld=bfd",
		"-fuse-ld=gold",
		"-fuse-ld=lld",
		"-fuse-ld=mold",
		"-fuse-ld=mold -Wl,-z,now",
		"-no-pie -Wl,-z,now",
#if defined(__x86_64__)
		"-fcf-protection -Wl,-z,ibtplt",
		"-m32 -fuse-ld=bfd",
		"-m32 -fuse-ld=gold",
		"-m32 -fuse-ld=lld",
		"-m32 -fuse-ld=mold",
		"-m32 -fuse-ld=mold -Wl,-z,now",
		"-m32 -no-pie -fno-pie",
		"-m32 -fcf-protection -Wl,-z,ibtplt",
#endif
	};

	for (size_t i = 0; i < ARRAY_LENGTH(builds); i++) {
		shell(SPINNER " %s -o $T/full && strip -o $T/bare $T/full", builds[i]);
		AUTO(fclose)
		FILE *calls = output_of("objdump -d --disassemble=main $T/full | sed -nE "
		                        "'/get_pc_thunk/!s/.*\\s(call|bl)\\s+//p'");
		char line[256];

		ck_assert(fgets(line, sizeof(line), calls));
		ck_assert_str_eq(name_of("bare", strtoull(line, NULL, 16)), "strtod@plt");
		ck_assert_str_eq(name_of("bare", strtoull(line, NULL, 16) + 5), "strtod@plt");
	}
}

START_TEST(a_compilers_copy_of_a_function_bears_its_name)
{
	static const char *const cases[][2] = {
		{"parse.isra.0", "parse"},
		{"parse.constprop.0.isra.0", "parse"},
		{"parse.lto_priv.3.cold", "parse"},
		{"parse.part.0", "parse"},
		{"parse.cold", "parse"},
		{"parse.__part.1", "parse"},
		{"parse.__uniq.1234.llvm.56", "parse"},
		{"parse.specialized.2", "parse"},
		{"parse.cold.1", "parse"},
		{"parse.argprom", "parse"},
		{"parse.avx2", "parse"},
		{"parse.0", "parse"},
		{"runtime.clone", "runtime.clone"},
		{"main.init.0", "main.init.0"},
		{"main.coldStart", "main.coldStart"},
		{"main._omp_fn.0", "main._omp_fn.0"},
	};

	shell(SPINNER " -o $T/full");
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		shell("objcopy --redefine-sym hot=%s $T/full $T/renamed", cases[i][0]);
		ck_assert_str_eq(name_of("renamed", address_of("full", "hot")), cases[i][1]);
	}
}

START_TEST(two_underscores_are_a_dot_only_in_a_program_from_gnat)
{
	shell(SPINNER " -DHOT=shop__total__2 -o $T/c && "
	              "objcopy --redefine-sym outer=adainit $T/c $T/ada");
	uint64_t hot = address_of("c", "shop__total__2");

	ck_assert_str_eq(name_of("c", hot), "shop__total__2");
	ck_assert_str_eq(name_of("ada", hot), "shop.total");
}

START_TEST(symbols_take_sixteen_bytes_each)
{
	shell("seq 200000 | sed 's/.*/.type f&,%%function; f&: .long 0; .size f&,4/' | "
	      "gcc -shared -nostdlib -x assembler - -o $T/large");
	AUTO(binary_destroy) struct binary *binary = open_test_binary("large");
	uint64_t first = address_of("large", "f1");

	ck_assert_str_eq(name_in(binary, "large", first + 4 * 77776 + 3), "f77777");
	ck_assert_uint_gt(binary_memory(binary), 200000);
	ck_assert_uint_lt(binary_memory(binary), 16 * 200000 + 16 * KIB);
	binary_drop_tables(binary);
	ck_assert_uint_eq(binary_memory(binary), 0);
	ck_assert_str_eq(name_in(binary, "large", first), "f1");
}

START_TEST(a_file_that_is_rewritten_loses_its_names_but_a_touched_one_does_not)
{
	shell(SPINNER " -Wl,--build-id -o $T/app && " SPINNER " -DHOT=hut -o $T/other");
	AUTO(binary_destroy) struct binary *binary = open_test_binary("app");
	uint64_t hot = address_of("app", "hot");

	shell("touch -d yesterday $T/app");
	ck_assert_str_eq(name_in(binary, "app", hot), "hot");
	shell("cat $T/other > $T/app");
	ck_assert(text_starts_with(name_in(binary, "app", hot), "app+0x"));
	ck_assert_int_eq(name.gap, GAP_FILE_CHANGED);
	ck_assert_int_eq(binary_rule(binary, (struct elf_addr){hot}).kind, UNWIND_UNREADABLE);
}

static void *read_while_it_shrinks(void *file_name)
{
	AUTO_FREE char *path = format_text("%s/%s", test_folder(), (char *)file_name);
	AUTO(elf_file_destroy) struct elf_file *file = NULL;
	guard_flag faulted = false;
	struct elf_section section;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	GUARD_MAPPINGS(&faulted);
	if (elf_file_open(open(path, O_RDONLY), &file) < 0 || truncate(path, 0) < 0)
		return NULL;
	return !elf_file_section(file, ".text", &section) && faulted ? file_name : NULL;
}

START_TEST(a_file_may_shrink_in_the_middle_of_a_lookup_on_any_thread)
{
	char names[][2] = {"a", "b", "c", "d"};
	pthread_t threads[ARRAY_LENGTH(names)];
	void *result;

	shell("for name in a b c d; do cp /bin/sh $T/$name; done");
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
		pthread_create(&threads[i], NULL, read_while_it_shrinks, names[i]);
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		pthread_join(threads[i], &result);
		ck_assert_ptr_eq(result, names[i]);
	}
}

/* Returns how many of the damaged copies still gave the name. */
static unsigned damage_repeatedly(const char *file, const char *symbol, unsigned times)
{
	AUTO_FREE char *path = format_text("%s/%s", test_folder(), file);
	AUTO_BUFFER struct buffer whole = {0};
	AUTO_CLOSE int fd = open(path, O_RDWR);
	uint64_t address = address_of("full", symbol);
	struct debug_search search = {file, -1};
	unsigned named = 0;

	ck_assert_int_eq(buffer_read(&whole, fd, 64 * MIB), 0);
	for (unsigned round = 0; round < times; round++) {
		struct binary *binary;
		size_t places[40];

		for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
			uint8_t byte = random() % 3 ? random() : 0xff;
			places[i] = random() % whole.size;
			ck_assert(pwrite(fd, &byte, 1, places[i]) == 1);
		}
		if (binary_open(dup(fd), &binary) == 0) {
			for (uint64_t at = address - 400; at < address + 400; at += 23) {
				binary_rule(binary, (struct elf_addr){at});
				binary_name(binary, &search, (struct elf_addr){at}, &name);
			}
			binary_name(binary, &search, (struct elf_addr){address}, &name);
			named += text_equal(name.text, symbol);
			binary_destroy(binary);
		}
		for (size_t i = 0; i < ARRAY_LENGTH(places); i++)
			ck_assert(pwrite(fd, &whole.data[places[i]], 1, places[i]) == 1);
	}
	return named;
}

START_TEST(damage_costs_only_names)
{
	shell(SPINNER " -o $T/full && cp $T/full $T/app");
	unsigned named = damage_repeatedly("app", "hot", 1000);

	ck_assert_uint_gt(named, 500);
	ck_assert_uint_lt(named, 1000);
}

/* With the first entry ending the list, only the index leads to the others. */
START_TEST(the_index_of_rules_is_used_wherever_the_linker_puts_it)
{
	static const char *const linkers[] = {"bfd", "gold", "mold"};

	for (size_t i = 0; i < ARRAY_LENGTH(linkers); i++) {
		AUTO_FREE char *path = format_text("%s/app", test_folder());
		AUTO(elf_file_destroy) struct elf_file *file = NULL;
		struct elf_section frames;

		shell(SPINNER " -g0 -fuse-ld=%s -o $T/app", linkers[i]);
		ck_assert_int_eq(elf_file_open(open(path, O_RDWR), &file), 0);
		ck_assert(elf_file_section(file, ".eh_frame", &frames));
		struct cursor rest = frames.bytes;
		for (struct cursor entry = rest; cursor_u32(&entry) && !cursor_u32(&entry);
		     entry = rest)
			cursor_bytes(&rest, cursor_u32(&rest));
		ck_assert_int_eq(pwrite(file->fd, "\0\0\0", 4, rest.at - file->bytes.at), 4);

		AUTO(binary_destroy) struct binary *binary = open_test_binary("app");
		struct unwind_rule rule =
			binary_rule(binary, (struct elf_addr){address_of("app", "outer")});
		ck_assert_msg(rule.kind == UNWIND_STEP && !(rule.flags & RULE_INFERRED), "%s",
		              linkers[i]);
	}
}

START_TEST(what_is_not_elf_is_refused)
{
	struct binary *binary;

	ck_assert_int_eq(binary_open(open("Makefile", O_RDONLY), &binary), -ENOEXEC);
	ck_assert_int_eq(binary_open(open("/dev/null", O_RDONLY), &binary), -ENOEXEC);
}

/* The decoder is plain C, but objdump reads only the machine's own code. */
START_TEST(instructions_end_where_objdump_says)
{
	AUTO_FREE char *path = format_text("%s/libc", test_folder());
	AUTO(elf_file_destroy) struct elf_file *file = NULL;
	unsigned checked = 0;
	char line[64], *rest;

	shell("cp $(gcc -print-file-name=libc.so.6) $T/libc");
	ck_assert_int_eq(elf_file_open(open(path, O_RDONLY), &file), 0);
	if (file->header.e_machine != EM_X86_64)
		return;
	AUTO(fclose)
	FILE *lengths = output_of("objdump -d -w $T/libc | awk -F '\\t' "
	                          "'NF == 3 { print $1, split($2, bytes, \" \") }'");
	for (; fgets(line, sizeof(line), lengths); checked++) {
		uint64_t address = strtoull(line, &rest, 16);
		struct x86_instruction code;

		/* objdump joins FWAIT to the instruction that follows it. */
		if (!x86_decode(file, address, &code) ||
		    (code.next != address + strtoul(rest + 1, NULL, 10) && code.opcode != 0x9b))
			ck_abort_msg("misread %s", line);
	}
	ck_assert_uint_gt(checked, 100000);
}

UNIT_SUITE("binary", a_stripped_function_never_takes_its_neighbours_name,
           unnamed_code_is_merged_by_function_without_an_index,
           debug_links_are_followed_and_checked,
           build_id_folders_serve_on_the_host_and_in_the_container,
           the_search_stays_in_the_root_and_opens_only_regular_files, packed_symbols_are_read,
           aliases_resolve_to_the_public_name, exports_are_found_without_section_headers,
           each_export_is_found_by_its_name_and_no_other, stubs_are_named_for_every_linker,
           a_compilers_copy_of_a_function_bears_its_name,
           two_underscores_are_a_dot_only_in_a_program_from_gnat, symbols_take_sixteen_bytes_each,
           a_file_that_is_rewritten_loses_its_names_but_a_touched_one_does_not,
           a_file_may_shrink_in_the_middle_of_a_lookup_on_any_thread, damage_costs_only_names,
           the_index_of_rules_is_used_wherever_the_linker_puts_it, what_is_not_elf_is_refused,
           instructions_end_where_objdump_says)
