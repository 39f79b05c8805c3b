#pragma once

// conda-forge's PostgreSQL includes this header, which glibc has merged into the one below.
#include <locale.h>
