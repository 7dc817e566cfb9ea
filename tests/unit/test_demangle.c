#include <malloc.h>

#include "base/buffer.h"
#include "base/text.h"
#include "binary/names/demangle.h"
#include "runtime/runtime.h"
#include "unit.h"

static const char base36[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
static char text[256];

START_TEST(symbols_are_demangled)
{
	static const char *const cases[][2] = {
		{"_ZNK6shapes4GridIdE4fillEdPKc", "shapes::Grid<double>::fill"},
		{"_Z5applyIiEvT_.isra.0", "apply<int>"},
		{"_ZNSt6thread4joinEv@@GLIBCXX_3.4.11", "std::thread::join"},
		{"_ZN4crab4work5Table4fill17h0123456789abcdefE.llvm.42", "crab::work::Table::fill"},
		{"_RNvNtCs1234_4crab4work4fill", "crab::work::fill"},
		{"_D3app4Cart5totalMxFiZl", "app.Cart.total"},
		{"_D3app__T3sumTiZQhFAiZi", "app.sum!(int).sum"},
		{"_Dmain", "D main"},
		{"_DYNAMIC", "_DYNAMIC"},
		{"camlStdlib__List__map_236", "Stdlib.List.map_236"},
		{"camlCart__$2b$2b_81", "Cart.++_81"},
		{"caml_call_gc", "caml_call_gc"},
		{"memcpy@GLIBC_2.2.5", "memcpy"},
		{"_Znot_mangled", "_Znot_mangled"},
		{"i", "i"},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		ck_assert(demangle(cases[i][0], text, sizeof(text)));
		ck_assert_str_eq(text, cases[i][1]);
	}
}

START_TEST(a_java_descriptor_in_a_jitdump_is_decoded)
{
	static struct code_description description;

	runtime_describe(&(struct generated_code){"Lapp/Cart;total(ILjava/lang/String;)J", 64},
	                 &description);
	ck_assert_str_eq(description.name, "app.Cart.total");
}

START_TEST(a_name_that_doubles_at_each_step_is_cut)
{
	char symbol[1024] = "_Z1fI1PIiiE";

	for (const char *digit = base36 + 1; *digit; digit++)
		snprintf(strchr(symbol, '\0'), 16, "S0_IS%c_S%c_E", *digit, *digit);
	snprintf(strchr(symbol, '\0'), 16, "Evv");
	ck_assert(demangle(symbol, text, sizeof(text)));
	ck_assert(text_starts_with(text, "f<P<int, int>"));
	ck_assert_uint_eq(strlen(text), sizeof(text) - 1);
}

static void repeat(struct buffer *symbol, const char *piece, int times)
{
	while (times-- > 0)
		buffer_append(symbol, piece, strlen(piece));
}

static void assert_stays_mangled(struct buffer *symbol)
{
	size_t heap = mallinfo2().uordblks;

	ck_assert(!demangle(buffer_text(symbol), text, sizeof(text)));
	ck_assert(text_starts_with(buffer_text(symbol), text) && strlen(text) > 10);
	ck_assert_uint_lt(mallinfo2().uordblks, heap + 256 * KIB);
	ck_assert(demangle("_Z5applyIiEvT_", text, sizeof(text)));
	ck_assert_str_eq(text, "apply<int>");
}

/* The search for the pack goes through a type that doubles 34 times, and prints nothing. */
START_TEST(a_cxx_symbol_that_would_take_hours_stays_mangled)
{
	AUTO_BUFFER struct buffer symbol = {0};
	char step[16];

	repeat(&symbol, "_ZZ1fIJiEEvDpP1PI", 1);
	repeat(&symbol, "S0_I", 34);
	repeat(&symbol, "iiE", 1);
	for (int level = 1; level < 34; level++) {
		snprintf(step, sizeof(step), "S%c_E", base36[level]);
		repeat(&symbol, step, 1);
	}
	repeat(&symbol, "T_EENKUlvE_clEv", 1);
	assert_stays_mangled(&symbol);
}

/* Its instantiating crate, which is read and not printed, binds 62^10 lifetimes. */
START_TEST(a_rust_symbol_that_would_take_years_stays_mangled)
{
	AUTO_BUFFER struct buffer symbol = {0};

	repeat(&symbol, "_RNvC4crab4spinIC1aFGZZZZZZZZZZ_EuE", 1);
	assert_stays_mangled(&symbol);
}

/* Each parameter is a map from the one before it to the one before it. */
START_TEST(a_d_symbol_that_would_take_terabytes_stays_mangled)
{
	AUTO_BUFFER struct buffer symbol = {0};

	repeat(&symbol, "_D3app1fFHAiAi", 1);
	repeat(&symbol, "HQgQi", 40);
	repeat(&symbol, "Zv", 1);
	assert_stays_mangled(&symbol);
}

START_TEST(a_cxx_symbol_cannot_overflow_the_stack)
{
	AUTO_BUFFER struct buffer symbol = {0};

	repeat(&symbol, "_ZZ1fIiEv1PI", 1);
	repeat(&symbol, "S_IE", 480);
	repeat(&symbol, "RT_", 680);
	repeat(&symbol, "EE1x", 1);
	demangle(buffer_text(&symbol), text, sizeof(text));
	ck_assert(text_starts_with(text, "_ZZ1f"));
}

UNIT_SUITE("demangle", symbols_are_demangled, a_java_descriptor_in_a_jitdump_is_decoded,
           a_name_that_doubles_at_each_step_is_cut,
           a_cxx_symbol_that_would_take_hours_stays_mangled,
           a_rust_symbol_that_would_take_years_stays_mangled,
           a_d_symbol_that_would_take_terabytes_stays_mangled,
           a_cxx_symbol_cannot_overflow_the_stack)
