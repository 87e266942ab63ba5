#include "runtime.h"

void em_write_regions(FILE *json)
{
    (void)json;
}
