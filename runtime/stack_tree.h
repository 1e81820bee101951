/*
 * Knows a stack again at the cost of two loads and a comparison for each frame.
 *
 * A return address decides where the next one lies. So a known stack is a list of steps, each of
 * which compares one word, or follows a frame pointer past a frame of variable size. Where a word
 * differs, a branch leads on to the steps of another stack. No word is read before the frames below
 * it have matched, so all are in live frames, and places are relative, so threads share the tree.
 *
 * Readers take no lock. The tree only grows.
 */
#pragma once

#include "runtime/stack.h"

/* Each of these levels of filling ends with this many stacks, or with this many steps. */
enum { FILL_LEVELS = 6, STACKS_PER_LEVEL = 4096, STEPS_PER_LEVEL = 65536 };
enum { MAX_STEPS_OF_STACK = 4 * MAX_FRAMES };

struct step {
	_Atomic uintptr_t address;
	int32_t place;
	/* Plus one. For a stack that ends here, or that leaves the tree here and is cut short. */
	_Atomic uint16_t site;
	uint8_t kind;
	uint8_t depth; /* the frames that have matched before it */
};

/* Where a stack ended, or left the tree. */
struct turnoff {
	struct step *step;
	uintptr_t address; /* that the step found, or zero if it could read nothing */
};

struct path {
	struct stack stack; /* with our own frames */
	struct step steps[MAX_STEPS_OF_STACK];
	size_t count;
};

/*
 * For a stack that own_stack_holds. The first takes the steps that only compare, which is all that
 * many stacks have, and returns the next or NULL. The last goes on from there.
 */
struct step *stack_tree_compare(struct caller caller);
bool stack_tree_ends_at(const struct step *step);
/* The stack is new if that step has no site. */
struct turnoff stack_tree_follow(struct caller caller, struct step *from);
struct turnoff stack_tree_follow_foreign(struct caller caller);
/* Unwinds up to that many frames. It stops short where it has no rule, or cannot read. */
void stack_tree_trace(struct caller caller, size_t depth, struct path *path);
void stack_tree_add(struct turnoff turnoff, const struct path *path, uint32_t site);
/* Every new stack that leaves the tree there gets this site, which has only frames that matched. */
void stack_tree_cut(struct turnoff turnoff, uint32_t site);
/* From zero. At FILL_LEVELS it takes no more. */
unsigned stack_tree_fill(void);
/* For code that was unloaded. */
void stack_tree_forget_code(uintptr_t start, size_t size);
void stack_tree_forget(void);
