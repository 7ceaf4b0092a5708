/**
 * A replica's part in a reconfiguration: answering admins, proving the end of an epoch, and
 * retiring.
 */
@NullMarked
package dev.tagma.internal.replica.reconfig;

import org.jspecify.annotations.NullMarked;
