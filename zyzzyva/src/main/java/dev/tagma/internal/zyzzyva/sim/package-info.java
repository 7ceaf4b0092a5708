/**
 * The simulator's support for Zyzzyva: a Byzantine replica's forged messages, and checks on the
 * messages of correct replicas. No real replica loads this package.
 */
@NullMarked
package dev.tagma.internal.zyzzyva.sim;

import org.jspecify.annotations.NullMarked;
