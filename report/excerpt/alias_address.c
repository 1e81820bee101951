/* Stand-ins for network addresses, as bytes and as text. */
#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "report/excerpt/alias_parts.h"

enum { V4_IN_V6 = 12 };

/* The checker knows loopback and wildcard addresses, and they give nothing away. */
static void replace_v4(struct aliases *aliases, unsigned char *address)
{
	uint32_t value;

	memcpy(&value, address, sizeof(value));
	if (value && address[0] != IN_LOOPBACKNET)
		value = htonl(10U << 24 | (uint32_t)alias_number(aliases, ALIAS_ADDRESS, address,
								 sizeof(value)));
	memcpy(address, &value, sizeof(value));
}

void alias_v6(struct aliases *aliases, unsigned char *bytes)
{
	struct in6_addr address;

	memcpy(&address, bytes, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address)) {
		replace_v4(aliases, bytes + V4_IN_V6);
	} else if (address.s6_addr32[1] || address.s6_addr32[2] ||
		   (address.s6_addr32[0] ? address.s6_addr32[3] || !IN6_IS_ADDR_LINKLOCAL(&address)
					 : ntohl(address.s6_addr32[3]) > 1)) {
		uint32_t number =
			(uint32_t)alias_number(aliases, ALIAS_ADDRESS, bytes, sizeof(address));
		uint32_t words[] = {
			htonl(IN6_IS_ADDR_LINKLOCAL(&address) ? 0xfe800000 : 0xfd000000), 0, 0,
			htonl(number)};

		memcpy(bytes, words, sizeof(words));
	}
}

size_t alias_put_address(struct aliases *aliases, FILE *out, const char *text)
{
	size_t v6 = strspn(text, "0123456789abcdefABCDEF:."), v4 = strspn(text, "0123456789.");
	unsigned char address[sizeof(struct in6_addr)];
	char shown[INET6_ADDRSTRLEN];

	while (v6 &&
	       (text[v6 - 1] == '.' || (v6 > 2 && text[v6 - 1] == ':' && text[v6 - 2] != ':')))
		v6--;
	v4 -= v4 && text[v4 - 1] == '.';
	if (v6 > 2 && !isalnum((unsigned char)text[v6]) &&
	    inet_pton(AF_INET6, phrase("%.*s", (int)v6, text).text, address) == 1) {
		alias_v6(aliases, address);
		fputs(inet_ntop(AF_INET6, address, shown, sizeof(shown)), out);
		return v6;
	}
	if (!v4 || inet_pton(AF_INET, phrase("%.*s", (int)v4, text).text, address) != 1)
		return 0;
	replace_v4(aliases, address);
	fputs(inet_ntop(AF_INET, address, shown, sizeof(shown)), out);
	return v4;
}

uint64_t alias_attach_name(struct aliases *aliases, struct record *copy, struct bytes name)
{
	size_t length = strnlen((const char *)name.data, name.size);
	const unsigned char *rest = memmem(name.data, length, "://", strlen("://"));
	struct sockaddr_in6 socket = {0};

	memcpy(&socket, name.data, MIN(name.size, sizeof(socket)));
	if (socket.sin6_family == AF_INET && name.size >= sizeof(struct sockaddr_in)) {
		replace_v4(aliases,
			   (unsigned char *)&socket + offsetof(struct sockaddr_in, sin_addr));
		/* Programs leave the padding as they found it. */
		memset((char *)&socket + offsetof(struct sockaddr_in, sin_zero), 0,
		       sizeof(((struct sockaddr_in *)NULL)->sin_zero));
		return record_attach(copy, &socket, sizeof(struct sockaddr_in));
	}
	if (socket.sin6_family == AF_INET6 && name.size >= sizeof(socket)) {
		alias_v6(aliases, socket.sin6_addr.s6_addr);
		return record_attach(copy, &socket, sizeof(socket));
	}

	uint64_t number = rest ? alias_number(aliases, ALIAS_ADDRESS, rest,
					      length - (size_t)(rest - name.data))
			       : alias_number(aliases, ALIAS_ADDRESS, name.data, name.size);

	return record_attach_text(copy, phrase("alias://%" PRIu64, number).text);
}

bool is_numeric_address(const char *text)
{
	struct in6_addr address;

	return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}
