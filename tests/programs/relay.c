/* A library that calls back. Its copies have other names, and the same addresses within. */
__attribute__((visibility("default"))) int relay(void (*callback)(void));

int relay(void (*callback)(void))
{
	callback();
	return 1;
}
