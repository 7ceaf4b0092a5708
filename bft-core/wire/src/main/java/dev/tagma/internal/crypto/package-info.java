/** Keys, their files, and signatures that are bound to a cluster, a sender and a purpose. */
@NullMarked
package dev.tagma.internal.crypto;

import org.jspecify.annotations.NullMarked;
