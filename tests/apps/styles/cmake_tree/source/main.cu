#include <host.h>
#include <sim/step.h>

int main()
{
    unneeded_advance((Vec *)upload<scalar>(200), (Vec *)upload<scalar>(200, 5), 100);
    return finish();
}
