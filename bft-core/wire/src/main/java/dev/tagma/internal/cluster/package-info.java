/** Who is in a cluster, what they agree on, and the file that says so. */
@NullMarked
package dev.tagma.internal.cluster;

import org.jspecify.annotations.NullMarked;
