/*
 * Perl 5, with threads and without. BPF lists the calls on the interpreter's stack of contexts, and
 * their names are read later.
 */
#include "base/text.h"
#include "runtime/located_names.h"
#include "runtime/perl/perl.bpf.h"
#include "runtime/releases.h"

static const struct perl_layout releases[] = {
#include "runtime/perl/perl_releases.h"
};

static bool identify(struct binary *binary, struct interpreter_file *file)
{
	struct perl_build build = {.thread_key = binary_symbol(binary, "PL_thr_key"),
	                           binary_symbol(binary, "PL_curcop"),
	                           binary_symbol(binary, "PL_curstackinfo")};
	bool is_threaded = !build.current_stack;
	uint8_t version;

	if (!binary_symbol(binary, "Perl_runops_standard"))
		return false;
	if (!binary_read_symbol(binary, "PL_version", &version, sizeof(version)))
		return true;
	const struct perl_layout *layout = FIND_RELEASE(releases, version, is_threaded);
	if (layout && layout->is_threaded == is_threaded && (!is_threaded || build.thread_key)) {
		build.at = *layout;
		memcpy(file->layout.own, &build, sizeof(build));
		file->layout.version = version;
	}
	return true;
}

static bool summarise(const struct token_source *source, const struct frame_token *token,
                      struct buffer *summary)
{
	buffer_append(summary, &(uint8_t){token->address & PERL_TAGS}, 1);
	return located_summarise(source, token, ember_perl_locate, summary);
}

static bool name_frame(struct cursor summary, int32_t line, unsigned depth,
                       struct code_description *ret)
{
	uint8_t tag = cursor_u8(&summary);
	const char *package = cursor_text(&summary);
	const char *name = cursor_text(&summary);
	const char *file = cursor_text(&summary);

	/* Each string eval has its own number, as in "(eval 12)", so merge them. */
	if (text_starts_with(file, "(eval "))
		file = "eval";
	if (tag)
		describe_function(ret, file, line, tag == PERL_IN_SORT ? "{sort}" : "{main}");
	else
		describe_function(ret, file, line, "%s::%s", *package ? package : "__ANON__",
		                  *name ? name : "__ANON__");
	return depth == 0;
}

const struct runtime perl_runtime = {
	"Perl",
	.files = "perl perl5* libperl.so*",
	.loops = "Perl_runops_standard* Perl_runops_debug*",
	.repeats_loop = true, /* For an eval in a sub that C has called. */
	.gap = GAP_RUNTIME_UNREAD,
	.frames_fix = "Ember reads Perl 5.32 to 5.44, with --sampler bpf. For any other, run the "
		      "program under perl -d:NYTProf.",
	.module = "[perl]",
	.identify = identify,
	.walk = ember_perl_walk,
	.summarise = summarise,
	.name_frame = name_frame,
};
