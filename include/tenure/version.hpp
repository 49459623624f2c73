#pragma once

// The build and the Conan recipe read the version from here.
/// The 1 of 1.2.3.
#define TENURE_VERSION_MAJOR 0
/// The 2 of 1.2.3.
#define TENURE_VERSION_MINOR 3
/// The 3 of 1.2.3.
#define TENURE_VERSION_PATCH 0

/// For `#if`: 1.2.3 is 1002003.
#define TENURE_VERSION (TENURE_VERSION_MAJOR * 1000000 + TENURE_VERSION_MINOR * 1000 + TENURE_VERSION_PATCH)
