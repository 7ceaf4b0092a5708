/** The operations that end an epoch: admin commands and renewal votes. */
@NullMarked
package dev.tagma.internal.execution.reconfig;

import org.jspecify.annotations.NullMarked;
