/*
 * A preload that makes the udp provider hang or crash inside one of libfabric's calls. MISHAP is
 * "crash", "hang", or "kill" for a hang that is soon ended. MISHAP_IN is the function of libc in
 * which that happens.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static int endpoint = -1;

static void strike(const char *function, int descriptor)
{
	const char *what = getenv("MISHAP"), *where = getenv("MISHAP_IN");

	if (descriptor != endpoint || !what || !where || strcmp(where, function) != 0)
		return;
	if (!strcmp(what, "crash"))
		abort();
	sleep(strcmp(what, "kill") ? 100 : 1);
	raise(SIGKILL);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED int bind(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	int type = 0;

	getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
	if (type == SOCK_DGRAM) {
		endpoint = descriptor;
		strike("bind", descriptor);
	}
	return NEXT(bind)(descriptor, address, size);
}

EXPORTED ssize_t sendto(int descriptor, const void *bytes, size_t len, int flags,
			__CONST_SOCKADDR_ARG address, socklen_t size)
{
	strike("sendto", descriptor);
	return NEXT(sendto)(descriptor, bytes, len, flags, address, size);
}

EXPORTED ssize_t recvmsg(int descriptor, struct msghdr *message, int flags)
{
	ssize_t result = NEXT(recvmsg)(descriptor, message, flags);

	if (result > 0)
		strike("recvmsg", descriptor);
	return result;
}

EXPORTED int close(int descriptor)
{
	if (descriptor >= 0)
		strike("close", descriptor);
	return NEXT(close)(descriptor);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
