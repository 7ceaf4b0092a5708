/** What a replication protocol implements, and what the replica does for it. */
@NullMarked
package dev.tagma.internal.protocol;

import org.jspecify.annotations.NullMarked;
