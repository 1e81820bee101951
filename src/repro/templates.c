/* The parts that every reproducer has, as strings. */
#define EMBED(name, file) \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
		":\n.incbin \"" TEMPLATES "/" file "\"\n.byte 0\n.popsection")

EMBED(ranks_template, "ranks.c.in");
EMBED(ofi_template, "ofi.c.in");
EMBED(verbs_template, "verbs.c.in");
