/** Connections as protocol code sees them, whether they are real or simulated. */
@NullMarked
package dev.tagma.internal.link;

import org.jspecify.annotations.NullMarked;
