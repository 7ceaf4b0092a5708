/** The checksummed log of all that a replica has promised. */
@NullMarked
package dev.tagma.internal.log;

import org.jspecify.annotations.NullMarked;
