/* names FIELD=TEXT...: asks libfabric with those names, in vain, and fails.
 */
#include <rdma/fabric.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *given(char **arguments, const char *field)
{
	for (; *arguments; arguments++)
		if (!strncmp(*arguments, field, strlen(field)))
			return strdup(*arguments + strlen(field));
	return NULL;
}

int main(int count, char **arguments)
{
	struct fi_info *hints = fi_allocinfo(), *offers;

	(void)count;
	hints->fabric_attr->prov_name = strdup("absent");
	hints->fabric_attr->name = given(arguments, "fabric=");
	hints->domain_attr->name = given(arguments, "domain=");
	hints->dest_addr = given(arguments, "address=");
	if (hints->dest_addr) {
		hints->addr_format = FI_ADDR_STR;
		hints->dest_addrlen = strlen(hints->dest_addr) + 1;
	}
	_exit(fi_getinfo(FI_VERSION(1, 17), given(arguments, "node="), given(arguments, "service="),
			 FI_NUMERICHOST, hints, &offers) != 0);
}
