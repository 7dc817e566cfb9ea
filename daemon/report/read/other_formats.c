/* Files that are not read, and what to do about each. */
#include "base/text.h"
#include "report/read/readers.h"

#define LINES_TO_SNIFF 30
#define BYTES_TO_SNIFF 64
#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define WITH_PPROF "go tool pprof -proto -output out.pprof PROGRAM FILE"
#define IS_GPERFTOOLS "is a CPU profile of gperftools: convert it with " WITH_PPROF
#define IS_UTF16 "is UTF-16 text: save it as UTF-8"
#define IS_CALLGRIND                                                                               \
	"is in callgrind's format, which holds calls but no stacks: open it in speedscope, which " \
	"estimates them, and export that; or use callgrind_annotate"
#define IS_GO_TEXT(kind)                                                                        \
	"is a " kind " profile as text: convert it with " WITH_PPROF ", or fetch Go's without " \
	"debug=1"

static const struct {
	const char *magic;
	size_t size;
	const char *diagnosis;
} binary_formats[] = {
	{MAGIC("PERFILE2"), "is perf's binary data: run perf script -i FILE | emberctl render -"},
	{MAGIC("FLR\0"), "is a Java Flight Recorder (JFR) file: convert it with async-profiler's "
                         "jfrconv -o collapsed FILE out.folded"},
	{MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), IS_GPERFTOOLS},
	{MAGIC("\0\0\0\0\3\0\0\0\0\0\0\0"), IS_GPERFTOOLS},
	{MAGIC("gmon\1\0"),
         "is gprof's data, which holds calls but no stacks: use gprof PROGRAM FILE"},
	{MAGIC("JAVA PROFILE 1."), "is a Java heap dump, which holds objects but no profile: use "
                                   "Eclipse MAT or VisualVM"},
	{MAGIC("NYTProf "), "is Devel::NYTProf's data: convert it with nytprofcalls FILE"},
	{MAGIC("\x28\xb5\x2f\xfd"),
         "is compressed with zstd: run zstdcat FILE | emberctl render -"},
	{MAGIC("\xfd"
               "7zXZ\0"),
         "is compressed with xz: run xzcat FILE | emberctl render -"},
	{MAGIC("BZh91AY&SY"), "is compressed with bzip2: run bzcat FILE | emberctl render -"},
	{MAGIC("PK\3\4"), "is a zip archive: unpack it, and give the profile in it"},
	{MAGIC("\xff\xfe"), IS_UTF16},
	{MAGIC("\xfe\xff"), IS_UTF16},
};

/* Each pattern is tried on each of the first lines. */
static const struct {
	const char *pattern, *diagnosis;
} text_formats[] = {
	{"# callgrind format", IS_CALLGRIND},
	{"creator: callgrind*", IS_CALLGRIND},
	{"creator: xdebug*", IS_CALLGRIND},
	{"desc: I1 cache:*", "is cachegrind's data, which holds no stacks: use cg_annotate FILE"},
	{"events: [A-Z]*", IS_CALLGRIND},
	{"time_unit: *", "is massif's data: use ms_print FILE"},
	{"heap profile: *@ *", IS_GO_TEXT("heap")},
	{"--- contention:", IS_GO_TEXT("block")},
	{"--- mutex:", IS_GO_TEXT("mutex")},
	{"goroutine [0-9]*]:", "is Go's list of every goroutine: fetch /debug/pprof/goroutine with "
                               "debug=1, or with no debug"},
	{"heap_v2/*",
         "is a heap profile of jemalloc: convert it with jeprof --collapsed PROGRAM FILE"},
	{"v8-version,*",
         "is V8's log: run node --prof-process --preprocess FILE, open the result in "
         "speedscope and export that; or record with node --cpu-prof"},
	{"Full thread dump *", "is a Java thread dump: convert it with stackcollapse-jstack.pl"},
	{"# Samples: * of event *", "is the output of perf report: give that of perf script"},
	{"Performance counter stats for *",
         "is the output of perf stat, which holds no stacks: use perf record -g, then perf script"},
	{"# tracer: *", "is ftrace's text: use perf record -g -e EVENT, then perf script"},
	{"<\\?xml*", "is a picture or other XML: " KNOWN_FORMATS},
	{"<![Dd][Oo][Cc][Tt][Yy][Pp][Ee]*", "is a web page: " KNOWN_FORMATS},
};

static const char *binary_diagnosis(const struct input *input)
{
	const uint8_t *bytes = input->bytes.data;
	size_t size = input->bytes.size;

	for (size_t i = 0; i < ARRAY_LENGTH(binary_formats); i++)
		if (size >= binary_formats[i].size &&
		    memcmp(bytes, binary_formats[i].magic, binary_formats[i].size) == 0)
			return binary_formats[i].diagnosis;
	if (input->head.count > 0 && line_matches(input->head.items[0], "go 1.* trace"))
		return "is a Go execution trace: convert it with go tool trace -pprof=sync FILE, "
		       "or with net, syscall or sched for sync";
	/* Python's marshal format: a dictionary whose first key is a tuple of three. */
	if (size > 3 && (bytes[0] & 0x7f) == '{' && (bytes[1] & 0x7f) == ')' && bytes[2] == 3)
		return "is Python's cProfile data, which holds calls but no stacks: convert it "
		       "with flameprof --format=log FILE, which estimates them";
	return NULL;
}

static const char *text_diagnosis(const struct input *input)
{
	for (size_t line = 0; line < MIN(input->head.count, LINES_TO_SNIFF); line++)
		for (size_t i = 0; i < ARRAY_LENGTH(text_formats); i++)
			if (line_matches(skip_blanks(input->head.items[line]),
			                 text_formats[i].pattern))
				return text_formats[i].diagnosis;
	return NULL;
}

/* Folded text and perf's begin with a process's name, which may be spelt like a magic number. */
bool is_other_binary_format(const struct input *input)
{
	return binary_diagnosis(input) && !is_folded(input) &&
	       (memchr(input->bytes.data, 0, MIN(input->bytes.size, BYTES_TO_SNIFF)) ||
	        !is_perf_script(input));
}

bool is_other_text_format(const struct input *input)
{
	return text_diagnosis(input);
}

int refuse_other_format(struct input *input, struct profile *profile, struct error *error)
{
	return input_fail(input, error, "%s", binary_diagnosis(input) ?: text_diagnosis(input));
}
