/* Code that is read from the memory of real processes: copies of a file's, and the 32-bit vDSO. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#include "base/text.h"
#include "process/maps_listing.h"
#include "process/moved_code.h"
#include "process/vdso.h"
#include "snapshot.h"
#include "unit.h"

#define CODE_SIZE (20 * MIB)
#define CHANGED_BYTE (9 * MIB + 77)

static struct process *read_process(struct processes *table, uint32_t pid)
{
	struct process *process = processes_get(table, pid, 1);
	struct maps_listing listing = procfs_list_code(pid);

	maps_listing_install(&listing, table, process);
	maps_listing_deinit(&listing);
	return process;
}

static enum comparison look_up(const struct space *space, const char *code, int fd)
{
	struct proc_addr at = {(uintptr_t)code};
	const struct mapping *mapping = space_find(space, at);
	struct compared_range range;
	struct file_offset offset;
	char in_file[16];

	ck_assert_ptr_nonnull(mapping->moved);
	if (moved_code_find(mapping->moved, at, &offset) == CODE_NOT_COMPARED) {
		ck_assert(moved_code_compare(fd, mapping, getpid(), at, &range));
		moved_code_add(mapping->moved, &range);
	}
	enum comparison result = moved_code_find(mapping->moved, at, &offset);
	if (result == CODE_IS_EQUAL) {
		ck_assert_int_eq(pread(fd, in_file, sizeof(in_file), offset.v), sizeof(in_file));
		ck_assert_mem_eq(in_file, code, sizeof(in_file));
	}
	return result;
}

START_TEST(only_the_equal_pages_of_a_large_copy_are_the_files)
{
	shell("cd $T && head -c %zu /dev/urandom > noise && printf '.text\\n.balign 65536\\n"
	      ".globl code\\ncode: .incbin \"noise\"\\n.data\\n.quad 1\\n' | "
	      "gcc -shared -Wl,-z,noexecstack -x assembler - -o large.so",
	      (size_t)CODE_SIZE);
	AUTO_FREE char *path = format_text("%s/large.so", test_folder());
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	char *code = dlsym(dlopen(path, RTLD_NOW), "code");
	int any = PROT_READ | PROT_WRITE | PROT_EXEC;
	char *copy = mmap(NULL, CODE_SIZE, any, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct processes table = {0};

	memcpy(copy, code, CODE_SIZE);
	copy[CHANGED_BYTE] ^= 1;
	ck_assert_ptr_eq(mremap(copy, CODE_SIZE, CODE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, code),
	                 code);
	const struct process *process = read_process(&table, getpid());
	for (size_t at = 0; at < CODE_SIZE; at += COMPARED_PAGE)
		if ((look_up(process->space, code + at, fd) == CODE_IS_OTHER) !=
		    (at / COMPARED_PAGE == CHANGED_BYTE / COMPARED_PAGE))
			ck_abort_msg("the page at %zu is misjudged", at);

	/* Reading the maps again does not repeat the comparisons. */
	struct proc_addr start = {(uintptr_t)code};
	process = read_process(&table, getpid());
	ck_assert_int_eq(moved_code_find(space_find(process->space, start)->moved, start,
	                                 &(struct file_offset){0}),
	                 CODE_IS_EQUAL);
	processes_deinit(&table);
}

#if defined(__x86_64__)
static struct cursor vdso_of(const struct tracee *tracee, bool is_written_to)
{
	struct lineage lineage = {{tracee->pid}, 1, 1};
	struct processes table = {0};
	const struct space *space = read_process(&table, tracee->pid)->space;
	const struct mapping *vdso = space->mappings.items;

	while (!vdso->file || !text_equal(vdso->file->path, "[vdso]"))
		vdso++;
	if (is_written_to)
		ck_assert_int_eq(ptrace(PTRACE_POKEDATA, tracee->pid, vdso->end.v - 8, 1), 0);
	struct cursor image = vdso_image(&lineage, vdso);
	processes_deinit(&table);
	return image;
}

START_TEST(a_vdso_that_was_written_to_is_not_taken_for_the_kernels)
{
	shell("gcc -m32 -nostdlib -static tests/workloads/bare32.c -o $T/bare32");
	AUTO(tracee_destroy) struct tracee *changed = tracee_start("$T/bare32");
	AUTO(tracee_destroy) struct tracee *clean = tracee_start("$T/bare32");

	ck_assert_uint_eq(vdso_of(changed, true).left, 0);
	struct cursor image = vdso_of(clean, false);
	ck_assert_ptr_nonnull(memmem(image.at, image.left, "__kernel_vsyscall", 18));
}
#define X86_TESTS a_vdso_that_was_written_to_is_not_taken_for_the_kernels,
#else
#define X86_TESTS
#endif

UNIT_SUITE("moved code", X86_TESTS only_the_equal_pages_of_a_large_copy_are_the_files)
