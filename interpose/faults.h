/* The faults of FABTAPE_FAULT, which each API's misbehave.c acts out. */
#pragma once

#include "interpose/fault/fault.h"

extern bool misbehaving;
extern struct faults active_faults;

void faults_prepare(void);
