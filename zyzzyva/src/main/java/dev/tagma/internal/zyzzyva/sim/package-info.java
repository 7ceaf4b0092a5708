/**
 * What the simulator needs of Zyzzyva: a liar, and checks of what correct replicas say. No real
 * replica loads it.
 */
@NullMarked
package dev.tagma.internal.zyzzyva.sim;

import org.jspecify.annotations.NullMarked;
