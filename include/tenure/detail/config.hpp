#pragma once

// Function bodies that need no template argument live in `*.ipp` files, each marked TENURE_INLINE. A header includes
// its own at its end, unless TENURE_SEPARATE_COMPILATION is defined: then one unit of the program includes them all,
// through `tenure/src.hpp` and `tenure/kubernetes/src.hpp`.
#ifdef TENURE_SEPARATE_COMPILATION
#define TENURE_INLINE
#else
#define TENURE_INLINE inline
#endif
