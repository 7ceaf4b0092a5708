/** Random crashes, partitions, reconfigurations and recoveries. */
@NullMarked
package dev.tagma.internal.sim.fault;

import org.jspecify.annotations.NullMarked;
