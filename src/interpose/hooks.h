#pragma once

#include "api/hooks.h"

extern struct hooks recorder_hooks;
