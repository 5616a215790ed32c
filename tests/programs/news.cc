// Holds 64 MiB through each kind of new, twice over, and checks that a failed new still throws.
#include <new>

struct alignas(256) aligned {
    char bytes[16 << 20];
};

struct plain {
    char bytes[16 << 20];
};

int main()
{
    for (int round = 0; round < 2; round++) {
        plain *volatile a = new plain;
        char *volatile b = new char[16 << 20];
        plain *volatile c = new (std::nothrow) plain;
        aligned *volatile d = new aligned;
        delete a;
        delete[] b;
        delete c;
        delete d;
    }
#ifdef THROWS
    try {
        char *volatile never = new char[1UL << 60];
        return never != nullptr;
    } catch (const std::bad_alloc &) {
    }
#endif
}
