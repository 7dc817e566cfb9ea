/* A thousand functions of a few bytes, and among them the only one that runs: `hot`. */
void hot(void);

#define TINY(n)                                     \
	int tiny##n(void);                          \
	__attribute__((noinline)) int tiny##n(void) \
	{                                           \
		return 1##n;                        \
	}
/* clang-format off */
#define TEN(each, n) \
	each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) \
	each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define TINY_TEN(n) TINY(n##0) TINY(n##1) TINY(n##2) TINY(n##3) TINY(n##4) \
	TINY(n##5) TINY(n##6) TINY(n##7) TINY(n##8) TINY(n##9)
#define FIVE_HUNDRED(n) \
	TEN(TINY_TEN, n##0) TEN(TINY_TEN, n##1) TEN(TINY_TEN, n##2) TEN(TINY_TEN, n##3) \
	TEN(TINY_TEN, n##4)

FIVE_HUNDRED(1)

__attribute__((noinline)) void hot(void)
{
	for (unsigned i = 0; i < 10000000; i++)
		__asm__ volatile("" : "+r"(i));
}

FIVE_HUNDRED(2)
/* clang-format on */
