#include "base/memory.h"
#include "check/symbols/demangle.h"

#include <stdio.h>
#include <string.h>

static const struct {
	const char *symbol, *name;
} cases[] = {
	{"exchange", "exchange"},
	{"exchange.constprop.0", "exchange"},
	{"__halo_MOD_exchange", "halo::exchange"},
	{"MAIN__", "MAIN__"},
	{"_Znot_mangled", "_Znot_mangled"},
	{"_ZN4halo4Grid8exchangeEii.cold", "halo::Grid::exchange"},
	{"_ZN4halo12_GLOBAL__N_14syncEv", "halo::sync"},
	{"_ZNK4halo4GridIdLi3EE4nameB5cxx11Ev", "halo::Grid::name"},
	{"_ZNKR4Grid4sizeEv", "Grid::size"},
	{"_Z6reduceISt6vectorIiSaIiEEESt4pairIT_mERKS4_", "reduce"},
	{"_Z4takeIiEjT_", "take"},
	{"_ZN4GridD2Ev", "Grid::~Grid"},
	{"_ZN4GridlsIiEET_S1_", "Grid::operator<<"},
	{"_ZNK4GridltERKS_", "Grid::operator<"},
	{"_ZN4GridptEv", "Grid::operator->"},
	{"_ZN4GridclEi", "Grid::operator()"},
	{"_ZN4GridnwEm", "Grid::operator new"},
	{"_Z14operator_tablev", "operator_table"},
	{"_ZZ4mainENKUliE_clEi", "main::lambda"},
	{"_ZZNK4Grid4stepEvENKUlvE0_clEv", "Grid::step::lambda"},
	/* The name in the debug information of a function that has no symbol. */
	{"reduce<std::pair<int, long> >", "reduce"},
};

int main(void)
{
	int failures = 0;

	for (size_t i = 0; i < countof(cases); i++) {
		struct phrase name = demangle(cases[i].symbol);

		if (strcmp(name.text, cases[i].name) != 0) {
			printf("%s is %s, and not %s\n", cases[i].symbol, cases[i].name, name.text);
			failures++;
		}
	}
	return failures != 0;
}
