/** Simulated disks and stores, which can crash, fill up and be damaged. */
@NullMarked
package dev.tagma.internal.sim.storage;

import org.jspecify.annotations.NullMarked;
