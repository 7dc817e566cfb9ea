#include "commands/saved.h"

#include "base/text.h"
#include "report/labels.h"

int saved_read(const char *path, const struct read_options *options,
               const struct selector *selector, const struct output_options *output,
               struct profile **ret, struct error *error)
{
	struct read_options reading = *options;
	AUTO(profile_destroy) struct profile *profile = NULL;

	if (text_equal(path, "-") && isatty(STDIN_FILENO))
		return fail(error, -EINVAL,
		            "stdin is a terminal: pipe a profile in, or name a file");
	reading.first_frame_is_comm = selector->comm.text;
	reading.needs_pids =
		(selector_labels(selector) | root_keys_labels(&output->by)) & LABEL_BIT(LABEL_PID);
	reading.needs_kernel_marks = output->filter.user_only || output->filter.kernel_only;
	TRY(profile_read(path, &reading, &profile, error));

	uint32_t missing = selector_labels(selector) & ~profile_labels_in_use(profile);
	if (missing && profile->info.foreign && profile->rows.count > 0) {
		const char *name = label_names[__builtin_ctz(missing)];
		return fail(error, -ENODATA,
		            "%s does not say which %s a sample belongs to: leave out --%s, or use "
		            "--focus",
		            path, name, name);
	}
	profile_select(profile, selector);
	TRY(selector_check(selector, error));
	*ret = TAKE(profile);
	return 0;
}
