/* An input is the name of a symbol, or of a piece of generated code. */
#include <jansson.h>

#include "base/text.h"
#include "binary/names/demangle.h"
#include "fuzz.h"
#include "runtime/recognition.h"

static bool run(struct cursor input)
{
	AUTO_FREE char *symbol = input_text(input);
	static struct code_description description;
	char name[EMBER_MAX_NAME + 2], clean[32];

	/* What has been cleaned is valid UTF-8, and stays as it is. */
	size_t length = text_clean(clean, sizeof(clean), (const char *)input.at, input.left);
	json_t *text = json_stringn(clean, length);
	EXPECT(text && text_clean(name, sizeof(name), clean, length) == length);
	EXPECT(text_equal(name, clean));
	json_decref(text);

	runtime_describe(&(struct generated_code){symbol, 12, 4}, &description);
	runtime_classify(symbol, &description.rule);
	cut_clone_suffix(symbol);
	demangle(symbol, name, sizeof(name));
	EXPECT(name[0] || !symbol[0]);
	return !text_equal(name, symbol) || !text_equal(description.name, symbol);
}

static void add_seeds(void)
{
	add_text_seed("_ZNK6shapes4GridIdE4fillEdPKc.isra.0");
	add_text_seed("_ZZ4mainENKUlT_E_clISt4pairIiS_EEEDaS_@@V1");
	add_text_seed("_ZN4crab9$LT$T$GT$4spin17h0123456789abcdefE.llvm.12");
	add_text_seed("_RINvCs1a_4crab4spinTRhB2_EKj3_EB2_");
	add_text_seed("_RNvCs1a_4crabu7caf_dma");
	add_text_seed("JS:*work file:///srv/app.js:10:14");
	add_text_seed("py::Cart.total:/srv/cart.py");
}

FUZZ_TARGET(names, "demangle", "runtime_describe")
