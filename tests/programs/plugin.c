/* Built as a plugin that links libfabric, and as a program that has libfabric inside. */
#include "soliloquy.h"

__attribute__((visibility("default"))) int main(int count, char **arguments)
{
	soliloquy((struct library){fi_getinfo, fi_freeinfo, fi_fabric}, arguments[count - 1], 10,
		  NULL);
	return 0;
}
