/* libFuzzer's entry points. The program runs in a folder of the target's own. */
#include <fcntl.h>
#include <poll.h>
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

static const struct fuzz_target *chosen;
static _Thread_local bool is_in_target;

void offer_target(const struct fuzz_target *target)
{
	if (text_equal(target->name, getenv("FUZZ_TARGET") ?: ""))
		chosen = target;
}

/* Through the sanitizer, since stderr is closed to keep the parsers' warnings out of the log. */
void broken_property(const char *file, int line, const char *condition)
{
	__sanitizer_report_error_summary(format_text("%s:%d: expected %s", file, line, condition));
	abort();
}

/* Time stands still in a target, so that an input does the same whenever it is run. */
STAND_IN(int, clock_gettime, clockid_t clock, struct timespec *ret)
{
	if (!is_in_target)
		return __real_clock_gettime(clock, ret);
	*ret = (struct timespec){clock == CLOCK_REALTIME ? 1700000060 : 1000};
	return 0;
}

void add_seed(const void *bytes, size_t size)
{
	static int count;
	AUTO_FREE char *path = format_text("seeds/%d", ++count);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	EXPECT(write(fd, bytes, size) == (ssize_t)size);
	if (!chosen->run(cursor_over(bytes, size)))
		broken_property(path, 0, "the parser to take this seed");
}

void add_text_seed(const char *text)
{
	add_seed(text, strlen(text));
}

void add_sample_seed(const char *name)
{
	AUTO_FREE char *path = format_text("../samples/%s", name);
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	AUTO_BUFFER struct buffer bytes = {0};

	EXPECT(buffer_read(&bytes, fd, MIB) == 0);
	add_seed(bytes.data, bytes.size);
}

char *input_text(struct cursor input)
{
	return strndup((const char *)input.at, input.left);
}

int input_file(struct cursor input)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	EXPECT(pwrite(fd, input.at, input.left, 0) == (ssize_t)input.left);
	return fd;
}

char *path_of_descriptor(int fd)
{
	return format_text("/proc/self/fd/%d", fd);
}

void touch(const void *bytes, size_t size)
{
	AUTO_FREE void *copy = allocate(size, 1);

	if (size > 0)
		memcpy(copy, bytes, size);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
	if (!chosen) {
		fputs("set FUZZ_TARGET to the NAME of a tests/fuzz/fuzz_NAME.c\n", stderr);
		exit(EXIT_FAILURE);
	}
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	mkdir("seeds", 0755);
	is_in_target = true;
	chosen->add_seeds();
	is_in_target = false;
	landmarks_watch(chosen->landmarks);
	return 0;
}

/* A bit for each of the first descriptors that is open. */
static uint32_t open_descriptors(void)
{
	struct pollfd probes[32];
	uint32_t open = 0;

	for (int fd = 0; fd < 32; fd++)
		probes[fd] = (struct pollfd){fd};
	poll(probes, ARRAY_LENGTH(probes), 0);
	for (int fd = 0; fd < 32; fd++)
		open |= (uint32_t)(probes[fd].revents != POLLNVAL) << fd;
	return open;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	uint32_t before = open_descriptors();

	is_in_target = true;
	chosen->run(cursor_over(bytes, size));
	is_in_target = false;
	landmarks_count();
	EXPECT(open_descriptors() == before);
	return 0;
}

/* Half of the changes move nothing, so that the offsets and lengths around them stay true. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
	if (size == 0 || seed % 2)
		return LLVMFuzzerMutate(bytes, size, room);

	size_t start = seed / 2 % size;
	size_t length = MIN(size - start, 2 * sizeof(uint64_t));
	LLVMFuzzerMutate(bytes + start, length, length);
	return size;
}
