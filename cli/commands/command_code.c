#include "commands/command_code.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "binary/elf/elf_file.h"
#include "client/background.h"

static void map_code(const char *path)
{
	AUTO_CLOSE int fd = open_regular_file(-1, path);
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0)
		(void)mmap(NULL, status.st_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
}

/* As execvp() would find it, or NULL. */
static char *find_program(const char *command)
{
	AUTO_FREE char *folders = copy_text(getenv("PATH") ?: "/bin:/usr/bin");

	if (strchr(command, '/'))
		return realpath(command, NULL);
	for (char *folder, *rest = folders; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = format_text("%s/%s", *folder ? folder : ".", command);
		if (access(path, X_OK) == 0)
			return realpath(path, NULL);
	}
	return NULL;
}

static bool find_loader(const char *program, char loader[PATH_MAX])
{
	AUTO(elf_file_destroy) struct elf_file *file = NULL;
	int fd = open_regular_file(-1, program);

	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return false;
	const GElf_Phdr *segment = elf_file_segment(file, PT_INTERP);
	return segment &&
	       copy_mapped_text(elf_file_range(file, segment->p_offset, segment->p_filesz), loader,
	                        PATH_MAX);
}

/* Asks the loader, as ldd does. Its lines read "name => /path (0x...)" or "/path (0x...)". */
static void map_libraries(const char *loader, const char *program)
{
	struct background lister = {0};
	int output = background_open(&lister, (const char *[]){loader, "--list", program, NULL});
	AUTO(fclose) FILE *listing = fdopen(output, "r");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (listing && getline(&line, &capacity, listing) > 0) {
		char *arrow = strstr(line, " => ");
		char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t ");
		char *end = strstr(path, " (0x");
		if (end) {
			*end = '\0';
			map_code(path);
		}
	}
	background_stop(&lister);
}

void map_command_code(const char *command, bool with_libraries)
{
	AUTO_FREE char *program = find_program(command);
	char loader[PATH_MAX];

	if (!program || access(program, X_OK) < 0)
		return;
	map_code(program);
	if (with_libraries && find_loader(program, loader))
		map_libraries(loader, program);
}
