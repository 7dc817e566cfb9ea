#include <netdb.h>

#include "fuzz.h"
#include "supervisor/config.h"

/* No name that the fuzzer makes up is ever looked up. */
STAND_IN(int, getaddrinfo, const char *host, const char *service, const struct addrinfo *hints,
         struct addrinfo **ret)
{
	struct addrinfo numeric = *hints;

	numeric.ai_flags |= AI_NUMERICHOST;
	return __real_getaddrinfo(host, service, &numeric, ret);
}

static bool run(struct cursor input)
{
	AUTO_CLOSE int fd = input_file(input);
	AUTO_FREE char *path = path_of_descriptor(fd);
	AUTO(config_destroy) struct config *config = NULL;
	AUTO(config_destroy) struct config *reloaded = NULL;
	AUTO_BUFFER struct buffer printed = {0};
	struct error error;

	if (config_load(&(struct config_source){path}, NULL, &config, &error) < 0)
		return false;
	if (config->entries.count < 1000)
		EXPECT(config_load(&(struct config_source){path}, config, &reloaded, &error) == 0);

	AUTO(fclose) FILE *out = open_memstream((char **)&printed.data, &printed.size);
	config_print(config, out);
	return true;
}

static void add_seeds(void)
{
	AUTO(config_destroy) struct config *defaults = NULL;
	AUTO_BUFFER struct buffer printed = {0};
	struct error error;

	EXPECT(config_load(&(struct config_source){"/dev/null"}, NULL, &defaults, &error) == 0);
	FILE *out = open_memstream((char **)&printed.data, &printed.size);
	config_print(defaults, out);
	fclose(out);
	add_seed(printed.data, printed.size);
	add_text_seed(
		"\xef\xbb\xbf[remote]\r\nlisten = [::1]:7499 # here\r\ntoken_file = 'a b'\r\n");
	add_text_seed("[wall]\nunits = a, b\ncomm = ^x+\n[history]\nmax_size = 1.5GiB\n"
	              "[symbols]\ndebuginfod = http://127.0.0.1/a\n");
}

FUZZ_TARGET(config, "option_set")
