/* The standard requires this header for extensions. This library has none. */
#include "shmem.h"
