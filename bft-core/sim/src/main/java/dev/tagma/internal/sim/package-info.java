/** The simulator's runs: what one seed does, and running a range of seeds. */
@NullMarked
package dev.tagma.internal.sim;

import org.jspecify.annotations.NullMarked;
