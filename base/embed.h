#pragma once

/* Declares a string that holds a file, as it was at build time. */
#define EMBED(name, path) \
	extern const char name[]; \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
		":\n.incbin \"" path "\"\n.byte 0\n.popsection")
