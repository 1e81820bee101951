#pragma once

#include "base/text.h"

/* "halo::Grid::exchange" for a symbol of C++ or Fortran, without types. */
struct phrase demangle(const char *symbol);
