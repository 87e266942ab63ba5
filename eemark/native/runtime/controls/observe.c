/* Changes nothing. The decisions are counted all the same. */
#include "runtime.h"

const em_control em_control_observe = {0};
