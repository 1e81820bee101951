#pragma once

#include "interpose/api/hooks.h"

extern struct hooks recorder_hooks;
