/**
 * Runs replicas inside an application or a test. A protocol's module, such as {@code tagma-minbft},
 * must be on the class path.
 */
@NullMarked
package dev.tagma.replica;

import org.jspecify.annotations.NullMarked;
