/**
 * A replica's part in a proactive recovery, its own or a peer's: choosing the moment, and renewing
 * keys.
 */
@NullMarked
package dev.tagma.internal.replica.recovery;

import org.jspecify.annotations.NullMarked;
