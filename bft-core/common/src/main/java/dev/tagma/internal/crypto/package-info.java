/**
 * Keys, the files that hold them, and signatures that are bound to a cluster, an epoch, a sender
 * and a signature domain.
 */
@NullMarked
package dev.tagma.internal.crypto;

import org.jspecify.annotations.NullMarked;
