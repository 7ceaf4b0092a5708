/** The provider's server, which keeps objects on its disks until they expire. */
@NullMarked
package dev.tagma.internal.archive.provider;

import org.jspecify.annotations.NullMarked;
