/** The workloads, the load generator and the reports of {@code tagma bench}. */
@NullMarked
package dev.tagma.internal.bench;

import org.jspecify.annotations.NullMarked;
