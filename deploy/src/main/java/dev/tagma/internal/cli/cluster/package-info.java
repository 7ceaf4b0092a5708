/** The commands that make and run a cluster's replicas and counters. */
@NullMarked
package dev.tagma.internal.cli.cluster;

import org.jspecify.annotations.NullMarked;
