/* Spins for argv[1] seconds in a function whose valid C++ symbol takes hours to demangle. */
#include <stdlib.h>
#include <time.h>

#define FOUR(text) text text text text
/* A lambda in f<int>(P<Deep, Ts> *...), where the type Deep doubles 33 times. */
#define SYMBOL                                                                                  \
	"_ZZ1fIJiEEvDpP1PI" FOUR(                                                               \
		FOUR("S0_IS0_I")) "S0_IS0_IiiES1_ES2_ES3_ES4_ES5_ES6_ES7_ES8_ES9_E"             \
				  "SA_ESB_ESC_ESD_ESE_ESF_ESG_ESH_ESI_ESJ_ESK_ESL_ESM_ESN_ESO_" \
				  "ESP_ESQ_ESR_ESS_EST_ESU_ESV_E"                               \
				  "SW_ESX_ET_EENKUlvE_clEv"

static volatile long sink;

void spin(void) __asm__(SYMBOL);

__attribute__((noinline)) void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

int main(int count, char **arguments)
{
	while ((double)clock() < strtod(arguments[1], NULL) * CLOCKS_PER_SEC)
		spin();
	return 0;
}
