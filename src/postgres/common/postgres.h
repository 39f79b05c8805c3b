#pragma once

// Every file under src/postgres includes this before any other header of PostgreSQL's, and wraps
// those in extern "C". Standard headers come first: PostgreSQL redefines snprintf and its kin.

#include <cstdio>
#include <string>

extern "C" {
#include <postgres.h>  // In quotes, it would be this file.
}
