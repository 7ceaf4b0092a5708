/** Who the primary is, and when to complain of it: the view-change timer and what feeds it. */
@NullMarked
package dev.tagma.internal.replica.viewchange;

import org.jspecify.annotations.NullMarked;
